"""The names that logging libraries give to levels."""

from ramet.daemon.logs.otlp.severity import severity_number

_NAMES = {
    "trace": "trace trc finest finer verbose silly",
    "debug": "debug dbg dbug fine",
    "info": "info inf information informational notice success",
    "warn": "warn warning wrn",
    "error": "error err eror severe dpanic",
    "fatal": "fatal ftl critical crit panic alert emerg emergency",
}
SEVERITIES = {name: severity_number(level) for level, names in _NAMES.items() for name in names.split()}
"""By name, in lower case."""
