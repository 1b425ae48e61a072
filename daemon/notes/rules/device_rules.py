"""The ignore rules that `ramet ignore` keeps for this device alone, in the space's settings."""

import os
import re
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.notes.ignore.gitignore import parse_rule

_LONGEST = 8192


def device_rules(settings: dict[str, Any]) -> bytes:
    """As the text of a `.gitignore`."""
    return b"".join(os.fsencode(rule) + b"\n" for rule in settings.get("ignore", ()))


def checked_rules(given: Any, root: str) -> list[str]:
    """A shell may have made a whole path of a rule, or put `./` in front. Both mean that one place."""
    if not isinstance(given, list) or not all(isinstance(each, str) for each in given):
        raise RametError('ignore rules are a list of texts, such as ["video/"]')
    rules = []
    for rule in given:
        if rule.startswith(root + "/"):
            rule = rule_for(os.fsencode(rule.removeprefix(root + "/")))
        rule = rule[1:] if rule.startswith("./") else rule
        is_line = len(rule) <= _LONGEST and not re.search("[\0\r\n]", rule)
        if not is_line or {".", ".."} & set(rule.split("/")) or parse_rule(os.fsencode(rule)) is None:
            raise RametError(
                f"{rule[:80]!r} can match nothing; write it as in .gitignore, such as video/ or *.mov"
            )
        rules.append(rule)
    return list(dict.fromkeys(rules))


def rule_for(path: bytes) -> str:
    """The rule for one path. A line end in a name cannot be written in a rule, so `?` stands for it."""
    return "/" + os.fsdecode(re.sub(rb"[\r\n]", b"?", re.sub(rb"[\\*?[]| $", rb"\\\g<0>", path)))
