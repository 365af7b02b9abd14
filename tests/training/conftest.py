from tests.support.tiny import guesser, own_cache, tiny_causal, tiny_policy, tiny_t5  # noqa: F401
