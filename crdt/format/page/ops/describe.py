"""A page op as JSON data, for people."""

from typing import Any

from ramet.crdt.format.page.ops.payload import EDIT, INSERT, ORG, RIVAL, SET, STYLE, SYNTAX, Payload, parse
from ramet.crdt.format.page.syntax.text import Style, readable

_NAMES = ("insert", "edit", "delete", "move", "indent", "style", "rival", "set", "flow", "syntax")
_PREVIEW = 200


def describe(payload: Payload) -> list[dict[str, Any]]:
    parsed = parse(payload)
    if parsed is None:
        return [{"step": "malformed"}]
    described, written = [], 0
    for step, refs in zip(parsed.steps, parsed.refs, strict=True):
        kind = step[0]
        fields: dict[str, Any] = {"step": _NAMES[kind]}
        if kind in (INSERT, EDIT, RIVAL):
            count = step[2] if kind == INSERT else 1
            texts = parsed.texts[written : written + min(count, _PREVIEW)]
            text = b"\n".join(
                line[:_PREVIEW] if isinstance(line, bytes) else b"[compacted]" for line in texts
            )
            fields |= {"lines": count, "text": readable(text[:_PREVIEW])}
            written += count
        elif kind == STYLE:
            fields[Style._fields[step[1]]] = step[2]
        elif kind == SYNTAX:
            fields["syntax"] = "org" if step[1] == ORG else "markdown"
        elif kind == SET:
            fits = abs(step[3] or 0) < 1 << 63  # MessagePack carries the description.
            fields |= {"key": step[2], "value": step[3] if fits else "[too large]"}
        else:
            fields["lines"] = sum(refs[0][2::3])
        described.append(fields)
    return described
