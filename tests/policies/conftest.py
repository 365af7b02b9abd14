from tests.support.tiny import guesser, own_cache, tiny_causal  # noqa: F401
