"""`logs init`, `set`, `health`, `dismiss` and `clear`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.numbers import SECONDS_IN, parse_duration, parse_size
from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client
from ramet.daemon.control.text import count, size, table

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.logs import Health, LogOptions


_NO_LIMIT = 2**50
_OPTIONS: dict[str, dict[str, Any]] = {
    "otlp": {
        "metavar": "HOST:PORT",
        "help": "where to receive OTLP by HTTP or gRPC, or off; a bare PORT is on loopback",
    },
    "otlp_grpc": {"metavar": "HOST:PORT", "help": "a second such address, as SDKs send gRPC to port 4317"},
    "otlp_token": {
        "metavar": "new|@FILE|off",
        "help": "the token that senders must give, which is needed beyond loopback; new makes and prints one",
    },
    "max_records": {"metavar": "N", "type": int, "help": "of this device's own records (no limit)"},
    "max_bytes": {
        "metavar": "SIZE",
        "type": parse_size,
        "help": "of those (256M, or 2K for each of N if that is more)",
    },
    "max_foreign_records": {
        "metavar": "N",
        "type": int,
        "help": "of other devices' records (as for its own)",
    },
    "max_foreign_bytes": {"metavar": "SIZE", "type": parse_size, "help": "likewise"},
    "max_age": {"metavar": "AGE", "help": "how long any record stays here, as 30d, 12h or 90m, or off (off)"},
    "policy": {"choices": ("drop-oldest", "drop-newest"), "help": "which own records give way (drop-oldest)"},
}
_COUNTERS = {
    "accepted": "made durable here",
    "dropped": "of those, since evicted by the budget or by age",
    "lost": "of those evicted, never held by a peer",
    "cleared": "removed by `ramet logs clear`",
    "refused": "turned away by the policy, or for their size or a bad value",
    "failed": "could not be written",
    "duplicates": "sent again, and not stored twice",
    "dropped_foreign": "other devices' records, evicted here",
}


def configure(parser: Parser) -> None:
    making, setting = parser.action("init", init), parser.action("set", change)
    making.add_argument("space", metavar="SPACE", nargs="?", default="logs")
    setting.add_space()
    for action in (making, setting):
        for key, keywords in _OPTIONS.items():
            action.add_argument("--" + key.replace("_", "-"), **keywords)
    parser.action("health", health).add_space()
    parser.action("dismiss", dismiss).add_space()
    parser.action("clear", clear).add_space()


def init(args: argparse.Namespace) -> Output:
    """Make a logs space, starting the daemon if none runs.

    It receives OTLP on loopback at ports 4318 and 4317 if they are free, unless --otlp says otherwise.
    """
    options = _options(args)
    result = running_client().logs.init(space=args.space, options=options)
    lines = [f"Made the logs space {result['space']}.", *table(_settings(result))]
    if not result["otlp"] and not args.otlp:
        lines.append("Port 4318 is taken; choose another with `ramet logs set --otlp PORT`.")
    if not result["otlp_grpc"] and not args.otlp and not args.otlp_grpc:
        lines.append("Port 4317 is taken; send gRPC to the other port, or use `ramet logs set --otlp-grpc`.")
    return _with_new_token(args, options, result, [*lines, "To add a device, run `ramet invite`."])


def change(args: argparse.Namespace) -> Output:
    """Change this device's receiver, budgets or policy.

    Each device has its own, and one that joined starts with the defaults and no receiver.
    A smaller budget drops records at once. Example:
      ramet logs set app --otlp 4318 --max-foreign-records 1000000
    """
    if not (options := _options(args)):
        raise UsageError("say what to change; see `ramet logs set --help`")
    result = Client().logs.set(space=args.space, options=options)
    return _with_new_token(args, options, result, list(table(_settings(result))))


def health(args: argparse.Namespace) -> Output:
    """Show the settings, and count what was accepted, dropped, refused and lost."""
    result = Client().logs.health(space=args.space)
    counts: Mapping[str, Any] = result
    counters = [(key.replace("_", " "), f"{counts[key]:,}", meaning) for key, meaning in _COUNTERS.items()]
    losses = [f"problem: {loss['message']}" for loss in result["losses"]]
    return Output(result, [*table(_settings(result)), "", *table(counters), *losses])


def dismiss(args: argparse.Namespace) -> Output:
    """Accept the losses that `ramet status` reports, so that it stops.

    Records that a backend keeps refusing are no longer offered to it. They stay here.
    """
    result = Client().logs.dismiss(space=args.space)
    lines = [f"Dismissed: {loss['message']}" for loss in result["losses"]]
    if result["given_up"]:
        lines.append(f"Gave up forwarding {count(result['given_up'], 'refused record')}.")
    return Output(result, lines or ["There is nothing to dismiss."])


def clear(args: argparse.Namespace) -> Output:
    """Drop every record on this device, for good. Other devices keep theirs."""
    result = Client().logs.clear(space=args.space)
    unsent = [f"{url} will never get {count(n, 'record')}." for url, n in result["unforwarded"].items() if n]
    return Output(result, [f"Cleared {count(result['cleared'], 'record')} from this device.", *unsent])


def _options(args: argparse.Namespace) -> LogOptions:
    options = {key: value for key in _OPTIONS if (value := getattr(args, key)) is not None}
    if args.otlp_token is not None:
        options["otlp_token"] = _token(args.otlp_token)
    if args.max_age is not None:
        options["max_age"] = _age(args.max_age)
    return cast("LogOptions", options)


def _age(text: str) -> int | None:
    if text == "off":
        return None
    try:
        return parse_duration(text)
    except argparse.ArgumentTypeError:
        advice = "give days, hours or minutes, as 30d, 12h or 90m, or off"
        raise UsageError(f"{text!r} is not an age; {advice}") from None


def _token(choice: str) -> str:
    if choice == "new":
        return os.urandom(24).hex()
    if choice == "off":
        return choice
    if not choice.startswith("@"):
        raise UsageError("--otlp-token is new, off or @FILE, which keeps a token out of the process list")
    try:
        with open(choice[1:], errors="replace") as file:
            return file.read(1024).strip()
    except OSError as error:
        raise UsageError(f"cannot read the token from {choice[1:]!r}: {error.strerror}") from None


def _with_new_token(
    args: argparse.Namespace, options: LogOptions, result: Health, lines: list[str]
) -> Output:
    if args.otlp_token != "new":
        return Output(result, lines)
    token = options["otlp_token"]
    advice = [
        "The token is shown only now. Give it to each sender:",
        f"  export OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20{token}",
    ]
    return Output({**result, "otlp_token": token}, [*lines, *advice])


def _settings(result: Health) -> Iterator[tuple[str, str]]:
    addresses = [address for address in (result["otlp_grpc"], result["otlp"]) if address]
    yield "receiver", f"http://{result['otlp']}/v1/logs" if result["otlp"] else "off"
    if addresses:
        yield "gRPC", f"http://{addresses[0]}"
    if result["has_token"]:
        yield "token", "needed"
    if not all(address.startswith(("127.", "[::1]")) for address in addresses):
        yield "", "not on loopback: records and the token travel in the clear"
    for side, use in ("own", result["own"]), ("foreign", result["foreign"]):
        records = f"{use['records']:,} of {count(use['max_records'], 'record')}"
        if use["max_records"] == _NO_LIMIT:
            records = count(use["records"], "record")
        yield side, f"{records}, {size(use['bytes'])} of {size(use['max_bytes'])}"
    if age := result["max_age"]:
        unit = next(unit for unit, seconds in SECONDS_IN.items() if age % seconds == 0)
        yield (
            "max age",
            f"{age // SECONDS_IN[unit]}{unit}, counted from arrival or from when it was set",
        )
    yield "policy", result["policy"]
    for forward in result["forwards"]:
        yield "forward", f"{forward['url']}: {forward['forwarded']:,} sent, {forward['waiting']:,} waiting"
