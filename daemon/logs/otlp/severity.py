"""OpenTelemetry's severities: six levels of four steps each, numbered from 1."""

from ramet.crdt.errors import RametError

LEVELS = ("trace", "debug", "info", "warn", "error", "fatal")

_STEPS = 4
HIGHEST = _STEPS * len(LEVELS)
_NUMBERS = {level: 1 + _STEPS * index for index, level in enumerate(LEVELS)}
_NUMBERS |= {"warning": _NUMBERS["warn"], "critical": _NUMBERS["fatal"]}
_NUMBERS |= {str(number): number for number in range(HIGHEST + 1)}


def severity_number(severity: str | int) -> int:
    if (number := _NUMBERS.get(str(severity).lower())) is None:
        raise RametError(f"a severity is one of {', '.join(LEVELS)}, or a number up to {HIGHEST}")
    return number


def level_of(number: int) -> str:
    """Empty if the record has no severity."""
    return LEVELS[(number - 1) // _STEPS] if 0 < number <= HIGHEST else ""
