"""What the benchmarks share: their options, their verifiers, their statistics and the page that they write."""
