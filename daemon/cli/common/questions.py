"""Questions that a command asks before it does what cannot be undone."""

import sys


def answers_yes() -> bool:
    """Reads the answer to a `[y/N]` question. The end of the input is a no."""
    return sys.stdin.readline().strip().lower() in ("y", "yes")
