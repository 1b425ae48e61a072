from tests.daemon.notes.conftest import desk, pair

__all__ = ["desk", "pair"]
