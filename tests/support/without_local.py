"""A pytest plugin for `scripts/test-lowest`, which installs no model runtime. It skips the tests that need one."""

import pytest

from prostep import MissingExtraError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except MissingExtraError as error:
        if "prostep[local]" in str(error):
            pytest.skip("needs the extra `local`")
        raise
