"""EDN and Clojure. A map has pairs, and neither a map nor a set repeats a key."""

import re

from ramet.crdt.format.notes.text.syntax.outline import Outline, TooDenseError

_STRING = rb'"[^"\\]*(?:\\[\s\S][^"\\]*)*"?|\\\S'
_TOKEN = re.compile(_STRING + rb'|;.*|#\{|#_|[()\[\]{}]|[^\s,;"()\[\]{}]+')
_MAX_TOKENS = 15_000
_DISCARD = b"#_"


def read(outline: Outline) -> None:
    outline.limit(b'";\\()[]{}')
    if len(tokens := _TOKEN.findall(outline.text)) > _MAX_TOKENS and outline.is_bounded:
        raise TooDenseError
    outline.mask(_STRING, rb";.*")
    outline.nest(b"()[]{}")
    stack: list[list[bytes]] = [[b""]]
    """For each open collection, its bracket and then its forms."""
    for index, token in enumerate(tokens):
        if token in (b"(", b"[", b"{", b"#{"):
            stack.append([token])
        elif token in (b")", b"]", b"}") and len(stack) > 1:
            opener, *forms = stack.pop()
            if opener == b"{" and len(forms) % 2:
                outline.odd("a key has no value")
            if opener in (b"{", b"#{"):
                outline.check_repeats((0, key) for key in forms[:: 2 if opener == b"{" else 1])
            _add(stack[-1], b"(%d" % index)
        elif token == _DISCARD:
            stack[-1].append(token)
        elif token[:1] not in b";#" or token[:2] == b"##":  # A tag is part of the next form.
            _add(stack[-1], token)


def _add(forms: list[bytes], form: bytes) -> None:
    if forms[-1] == _DISCARD:
        forms.pop()
    else:
        forms.append(form)
