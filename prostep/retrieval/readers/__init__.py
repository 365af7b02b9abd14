"""A reader for each kind of file. Each gives a `Document`, which `prostep.retrieval.chunking` cuts into passages."""
