"""Twelve BIP-39 words that stand for a member's secret: a recovery phrase, or a code for a remote."""

import difflib
import os
import re

from mnemonic import Mnemonic

from ramet.crdt.errors import RametError
from ramet.storage.crypto.keys import Identity, derive

WORDS = 12
_ENTROPY_SIZE = 16


def new_phrase() -> str:
    return Mnemonic("english").to_mnemonic(os.urandom(_ENTROPY_SIZE))


def new_code() -> str:
    """As strong as a phrase, since whoever holds a remote can guess offline."""
    return new_phrase().replace(" ", "-")


def identity_of(phrase: str) -> Identity:
    return Identity(derive(_entropy_in(phrase, "a recovery phrase", "phrase"), "recovery phrase"))


def invitation_of(code: str) -> Identity:
    return Identity(derive(_entropy_in(code, "a code for a remote", "code"), "invitation"))


def _entropy_in(text: str, long_name: str, name: str) -> bytes:
    """Case, numbering and punctuation do not matter, and four letters of a word are enough."""
    english = Mnemonic("english")
    words = [english.expand_word(word) for word in re.findall(r"[^\W\d_]+", text[:4096].lower())]
    if len(words) != WORDS:
        raise RametError(f"{long_name} has {WORDS} words, and this has {len(words)}; type it again")
    for place, word in enumerate(words, 1):
        if word not in english.wordlist:
            close = " or ".join(map(repr, difflib.get_close_matches(word, english.wordlist, 2)))
            advice = f"did you mean {close}?" if close else f"check it and type the {name} again"
            raise RametError(f"word {place} of the {name}, {word[:20]!r}, is not in the word list; {advice}")
    try:
        return bytes(english.to_entropy(words))
    except ValueError:
        raise RametError(f"the {name} fails its checksum; look for a wrong word, or two swapped") from None
