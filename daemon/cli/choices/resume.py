"""End a pause, in one space or in all. What changed meanwhile, here and elsewhere, is merged.

Example:
  ramet resume notes && ramet wait notes
"""

import argparse

from ramet.daemon.cli.choices.pause import configure
from ramet.daemon.cli.common.verb import Output
from ramet.daemon.client import Client

__all__ = ["configure", "run"]


def run(args: argparse.Namespace) -> Output:
    result = Client().resume(space=args.space)
    return Output(
        result, [f"Resumed {', '.join(result['spaces'])}. `ramet wait` returns once all is synced."]
    )
