"""How often a merge has the right structure, beside `git merge-file`.

Run `python -m tests.bench.structure FIRST_SEED COUNT`.
It prints the table of docs/merging.md, and then each case that was wrong or listed.
"""

import sys
import tempfile
from pathlib import Path

from tests.crdt.structure.generate import KINDS, generate


def main(first=0, count=100):
    missed = []
    print("| Edits | Devices | Cases | Right structure | And nothing listed | `git merge-file` |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in KINDS:
            for devices in 2, 3:
                results = []
                for seed in range(first, first + count):
                    case = generate(kind, devices, seed)
                    right, quiet = case.by_ramet()
                    results.append((right, quiet, case.by_git(Path(folder))))
                    missed += (
                        [] if quiet else [f"{kind}, {devices}, {seed}: {'listed' if right else 'wrong'}"]
                    )
                totals = " | ".join(str(sum(column)) for column in zip(*results, strict=True))
                print(f"| {kind} | {devices} | {count} | {totals} |", flush=True)
    print(*missed, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
