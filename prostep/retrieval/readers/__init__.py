"""A reader for each kind of file. Each gives a `Document`, which `chunking` cuts into passages."""
