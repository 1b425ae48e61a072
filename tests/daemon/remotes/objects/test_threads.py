import threading

import pytest
import trio

from ramet.daemon.remotes.objects.threads import TrioThreads
from ramet.storage.remotes.backend import RemoteError


async def test_local_work_and_a_backends_call_run_at_once():
    both = threading.Barrier(2, timeout=60)
    arrivals = await TrioThreads().beside(both.wait, lambda: trio.to_thread.run_sync(both.wait))
    assert sorted(arrivals) == [0, 1]


async def test_a_failure_on_either_side_is_raised_by_itself():
    def fail():
        raise RemoteError("the disk is full")

    for call, other in ((fail, trio.sleep_forever), (list, lambda: trio.to_thread.run_sync(fail))):
        with pytest.raises(RemoteError):
            await TrioThreads().beside(call, other)


async def test_stalled_calls_leave_the_shared_threads_free():
    calls = 8
    begun, ended = threading.Barrier(calls + 1, timeout=60), threading.Event()
    trio.to_thread.current_default_thread_limiter().total_tokens = calls
    async with trio.open_nursery() as nursery:
        nursery.start_soon(TrioThreads().each, lambda _: (begun.wait(), ended.wait()), range(calls), calls)
        while begun.n_waiting < calls:
            await trio.sleep(0.001)
        await trio.to_thread.run_sync(begun.wait)
        await trio.to_thread.run_sync(ended.set)
