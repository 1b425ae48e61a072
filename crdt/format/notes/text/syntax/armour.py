"""Ciphertext, keys and signed text, in any syntax. A block is one value, so a merge may make no new one."""

import re
from collections.abc import Iterator

_ARMOURED = re.compile(rb"-----BEGIN [\s\S]*?(?:-----END |\Z)")
# Lines of base64 or hex, and the shorter one that ends them.
_ENCODED = re.compile(
    rb"(?:\n[ \t]*[A-Za-z0-9+/=]{40,}\r?(?=\n|\Z))+(?:\n[ \t]*[A-Za-z0-9+/=]+\r?(?=\n|\Z))?"
)


def blocks(text: bytes) -> Iterator[bytes]:
    yield from _ARMOURED.findall(text)
    yield from _ENCODED.findall(b"\n" + text)
