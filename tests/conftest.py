import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest.register_assert_rewrite("tests.e2e.harness", "tests.daemon.notes.desks")

os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # No daemon of a test may notify the real desktop.

# Seeded, so that a run repeats. `--hypothesis-profile endless` searches for new faults instead.
_untimed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, **_untimed)
settings.register_profile("endless", derandomize=False, max_examples=1_000_000, **_untimed)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever modules are loaded, which depends on the order of tests.
assert hasattr(providers, "_get_local_constants")
providers._get_local_constants = lambda: providers._local_constants


def pytest_collection_modifyitems(items):
    """Start with the folders whose files take longest, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/sim/", "tests/e2e/", "tests/formats/")))
