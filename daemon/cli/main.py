"""Finds the verb, runs it, and prints its result or one error."""

import atexit
import contextlib
import gc
import io
import os
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.cli.table import GROUPS, VERBS, configured
from ramet.daemon.control.messages import explain, first_leaf
from ramet.daemon.control.text import all_safe, table, tell
from ramet.daemon.release import RELEASE


def main() -> int:
    if sys.getfilesystemencoding() != "utf-8":
        # File names must mean the same bytes here, in the daemon and on peers, whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Looking for cycles among the modules, as they load and at the exit, is a fifth of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if "_ARGCOMPLETE" in os.environ:
        from ramet.daemon.cli.programs.completion import complete

        complete()
    words = sys.argv[1:]
    printer = _Printer(as_json="--json" in words)
    try:
        output = _run(words, printer)
        printer.show(output)
        return output.code
    except (Exception, KeyboardInterrupt, BaseExceptionGroup) as raised:
        import signal  # Imported only where it is needed, because it is slow to load.

        error = first_leaf(raised)
        if isinstance(error, KeyboardInterrupt):
            return 128 + signal.SIGINT
        if not isinstance(error, BrokenPipeError):
            with contextlib.suppress(OSError):
                printer.fail(explain(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What could not be written would fail again at exit.
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        return 2 if isinstance(error, UsageError) else 1


def _open_closed_streams() -> None:
    """Otherwise the next file or socket to be opened would get that descriptor, and receive the output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _run(words: list[str], printer: "_Printer") -> Output:
    match words:
        case [verb, *rest] if verb in VERBS:
            parser = configured(Parser(prog=f"ramet {verb}"), verb)
            args = parser.parse_args(rest)
            args.json = printer.as_json = hasattr(args, "json")
            output: Output = args.run(args)
            return output
        case ["help", verb, *rest] if verb in VERBS:
            return _run([verb, *rest, "--help"], printer)
        case ["--json", verb, *rest] if verb in VERBS:
            return _run([verb, "--json", *rest], printer)
        case [] | ["help" | "--help" | "-h", *_]:
            return Output(VERBS, _overview())
        case ["--version", *_]:
            return Output({"version": RELEASE}, [f"ramet {RELEASE}"])
    import difflib

    guess = "".join(
        f"did you mean `ramet {verb}`? Else " for verb in difflib.get_close_matches(words[0], VERBS, 1)
    )
    raise UsageError(f"there is no command {words[0]!r}; {guess}see `ramet --help`")


def _overview() -> Iterator[str]:
    yield from ("usage: ramet COMMAND [ARGUMENTS] [--json]", "")
    yield "Keeps notes, photos and logs in sync between your devices, and merges edits."
    rows = table(("", verb, summary) for verb, summary in VERBS.items())
    for heading, verbs in GROUPS.items():
        yield from ("", heading, *(next(rows) for _ in verbs))
    yield from ("", "Start with `ramet share ~/notes`. `ramet COMMAND --help` has examples.")


class _Printer:
    """Owns standard output. With --json it prints exactly one JSON value, also when the verb fails."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._began = False

    def show(self, output: Output) -> None:
        if not self.as_json:
            lines = iter(output.lines)
            at_once = 1 if lines is output.lines else 1000  # A lazy line may be long in coming.
            while some := list(islice(lines, at_once)):
                print("\n".join(all_safe(some)), flush=True)
        elif isinstance(output.value, Iterator):
            self._show_list(output.value)
        else:
            self._began = True
            print(_json(output.value))
        sys.stdout.flush()

    def _show_list(self, items: Iterator[Any]) -> None:
        """The list opens with its first item, so that an early failure does not pass for an empty one."""
        import signal

        # A script ends --follow with SIGTERM, and the list must still be closed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            for item in items:
                line, self._began = ("," if self._began else "[") + _json(item), True
                print(line, flush=True)
        except (KeyboardInterrupt, SystemExit):
            self._close_list()
            raise
        except Exception:
            if self._began:
                self._close_list()
            raise
        self._close_list()

    def _close_list(self) -> None:
        print("]" if self._began else "[]")

    def fail(self, message: str) -> None:
        tell(f"ramet: {message}")
        if self.as_json and not self._began:
            print(_json({"error": message}))
        sys.stdout.flush()


def _json(value: Any) -> str:
    import json

    return json.dumps(value, default=bytes.hex)
