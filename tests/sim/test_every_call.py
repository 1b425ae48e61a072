from tests.sim.scenario import simulate

SEED, FAULTS = 50, ["partition", "compact", "stop"]


def test_a_crash_at_any_storage_call_of_a_run_loses_nothing():
    run = simulate(SEED, FAULTS)
    assert run.storage_calls > 300 and all(host.space.replica.floors for host in run.world.hosts)
    for call in range(1, run.storage_calls + 1):
        print("call", call)
        simulate(SEED, FAULTS, crash_at=call)
