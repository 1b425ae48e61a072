import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.e2e.harness", "tests.daemon.notes.desks")

# Seeded, so that a run repeats. `--hypothesis-profile endless` searches for new faults instead.
_untimed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, **_untimed)
settings.register_profile("endless", derandomize=False, max_examples=1_000_000, **_untimed)
settings.load_profile("seeded")
