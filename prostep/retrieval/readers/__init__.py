"""A reader for each kind of file. Each gives a `Document`, which `prostep.retrieval.readers.chunking` cuts into passages."""
