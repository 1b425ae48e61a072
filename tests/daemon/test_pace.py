import trio
from trio.testing import MockClock

from ramet.daemon.pace import give_way


def steps_before_each_turn(seconds_a_step):
    """How many of a busy task's 200 steps were done when each of three callers got its turn."""
    clock, done, seen = MockClock(), [], []

    async def busy():
        for step in range(200):
            done.append(step)
            clock.jump(seconds_a_step)
            await trio.lowlevel.checkpoint()

    async def caller():
        await give_way()
        seen.append(len(done))

    async def main():
        async with trio.open_nursery() as nursery:
            for task in (caller, busy, caller, caller):
                nursery.start_soon(task)

    trio.run(main, clock=clock)
    return seen


def test_other_work_goes_first():
    assert steps_before_each_turn(0) == [200, 200, 200]


def test_long_work_does_not_starve_the_callers():
    first, second, third = steps_before_each_turn(0.001)
    assert 20 <= first < second < third < 200
