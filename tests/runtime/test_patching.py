import string

import pytest

from prostep import ProStepError
from prostep.runtime.patching import patched


def test_a_name_is_replaced_in_each_call_and_restored_even_after_an_error():
    @patched("string.Template.delimiter", "%", extra="train")
    def delimiter(divisor):
        return string.Template.delimiter * (1 // divisor)

    assert (delimiter(1), delimiter(1)) == ("%", "%")
    with pytest.raises(ZeroDivisionError):
        delimiter(0)
    assert string.Template.delimiter == "$"


@pytest.mark.parametrize("name", ["string._gone", "string.Gone.method", "json._gone.Node.method"])
def test_a_name_that_has_gone_stops_the_block_from_running(name):
    with pytest.raises(ProStepError, match=rf"needs {name}.*prostep\[ray\]"), patched(name, None, extra="ray"):
        pytest.fail("the block ran")
