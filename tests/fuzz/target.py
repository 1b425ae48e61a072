"""What a fuzz target is, and where they all are."""

import contextlib
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ramet.crdt.errors import RametError

FAILED = Path(__file__).parent / "failed"
_MODULES = ("ops", "stored", "wire", "remote", "photos")


class Target(NamedTuple):
    decode: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]
    """Inputs made by the real code. `decode` takes each without any error."""
    refusals: tuple[type[Exception], ...] = (RametError,)

    def run(self, data):
        with contextlib.suppress(*self.refusals):
            self.decode(data)


def all_targets():
    modules = (importlib.import_module(f"tests.fuzz.{name}") for name in _MODULES)
    return {name: target for module in modules for name, target in module.TARGETS.items()}


def once_failed(name):
    return sorted(FAILED.glob(f"{name}.*"))
