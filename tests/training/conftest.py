from tests.support.scripted_cpu import models  # noqa: F401
from tests.support.tiny import guesser, own_cache, tiny_causal, tiny_policy, tiny_t5  # noqa: F401
