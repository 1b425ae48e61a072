from tests.sim.scenario import simulate

FAULTS = ["partition", "compact", "stop"]


def is_worth_it(run):
    return 400 < run.storage_calls < 800 and all(host.space.replica.floors for host in run.world.hosts)


def test_a_crash_at_any_storage_call_of_a_run_loses_nothing():
    seed = next(seed for seed in range(500) if is_worth_it(simulate(seed, FAULTS)))
    for call in range(1, simulate(seed, FAULTS).storage_calls + 1):
        print("seed", seed, "call", call)
        simulate(seed, FAULTS, crash_at=call)
