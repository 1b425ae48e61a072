"""A cache for the length of one save. It costs far less to make than one of `functools`."""

from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


class _Memo(dict[bytes, _Result]):
    __slots__ = ("work",)
    work: Callable[[bytes], _Result]

    def __missing__(self, row: bytes) -> _Result:
        result = self[row] = self.work(row)
        return result


def memo(work: Callable[[bytes], _Result]) -> Callable[[bytes], _Result]:
    results: _Memo[_Result] = _Memo()
    results.work = work
    return results.__getitem__
