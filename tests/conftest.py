import collections
import gc
import signal

import pytest

# A shell's background job starts with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a `broad` test's cases, every third is in the README's command, and the others are `slow`."""
    seen = collections.Counter()
    for item in items:
        if item.get_closest_marker("broad"):
            if seen[item.function] % 3:
                item.add_marker(pytest.mark.slow)
            seen[item.function] += 1


@pytest.fixture(autouse=True)
def _small_heap():
    """A shell collects garbage at each reset, which would otherwise scan all that earlier tests have cached."""
    gc.collect()
    gc.freeze()
