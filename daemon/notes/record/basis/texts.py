"""Texts as lines and words, and the size of the change from one to another."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress, count
from operator import ne
from weakref import WeakKeyDictionary

from ramet.crdt.format.notes.content import Content, Form
from ramet.daemon.notes.record.basis.long_lines import cut_like, lines_of, long_lines_of
from ramet.daemon.notes.record.basis.shared_parts import without_shared_parts

NOT_WRITING = (b"", b"-", b"collapsed:: true")
"""Lines whose loss is not worth a listing."""
TASK_MARK = re.compile(
    rb"^(\s*(?:[-+]|\*+|\d+[.)]) )(\[.\]|(?:TODO|DOING|DONE|LATER|NOW|NEXT|WAITING|CANCELL?ED)\b)"
)
NEIGHBOURS = 8
SAMPLE_SIZE = 200
_LONGEST_IN_TEMPLATE = 5000
_WORD = re.compile(rb"[\w\x80-\xff]+")
_STAMP = re.compile(rb"\s*[\w -]+::? [\d\WTZ]+")
"""A property such as `modified`, which a plugin rewrites at every save."""
_PROPERTY = re.compile(rb"[\w-]+::? \S+")
HEADING = re.compile(rb"#+ ")
FRONT_MATTER_OR_HEADING = re.compile(rb"\A---\n.*?\n---$|^#+ [^\n]*", re.DOTALL | re.MULTILINE)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[/]")
_COMMENT = re.compile(rb'[^"a-zA-Z\d]*[a-zA-Z]')
_JSON_LITERALS = (b"true", b"false", b"null")
_JSON_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"?'
_BARE_WORDS = rb'[^\s,:"{}\[\]]+(?: [^\s,:"{}\[\]]+)*'
"""A literal, a number, or a comment's run of words."""
_JSON_MEMBER = rb'(%s|%s)(?:\s*(:)\s*(%s|[^\s,"{}\[\]]*))?' % (_JSON_STRING, _BARE_WORDS, _JSON_STRING)


def is_json(content: Content) -> bool:
    """Its name alone may mislead. It may have comments."""
    return content.form == Form.JSON and bool(_JSON_START.match(content.data or b""))


def lines_to_compare(data: bytes, is_json: bool) -> list[bytes]:
    """JSON may be all on one line, and its commas shift. So each key with its value counts as a line."""
    if not is_json:
        return lines_of(data)
    return [key + b": " + value if colon else key for key, colon, value in re.findall(_JSON_MEMBER, data)]


def surplus(one: Counter[bytes], other: Counter[bytes]) -> Counter[bytes]:
    """As `one - other`, but only the lines that both have, and not equally often, take any Python."""
    found = Counter(dict(compress(one.items(), map(ne, one.values(), map(other.get, one)))))
    for line in found.keys() & other.keys():
        found[line] -= other[line]
        if found[line] <= 0:
            del found[line]
    return found


class Text:
    def __init__(self, lines: list[bytes], is_json: bool) -> None:
        self._is_json = is_json
        self.lines = lines
        self.counts = Counter(self.lines)
        self._surplus: WeakKeyDictionary[Text, Counter[bytes]] = WeakKeyDictionary()

    def __sub__(self, other: "Text") -> Counter[bytes]:
        """The lines that `other` lacks. The result is kept for the next call, so do not change it."""
        if other not in self._surplus:
            self._surplus[other] = surplus(self.counts, other.counts)
        return self._surplus[other]

    @cached_property
    def bodies(self) -> Counter[bytes]:
        """Its lines without their indentation."""
        return Counter(map(bytes.strip, self.lines))

    def words_beyond(self, other: "Text") -> Counter[bytes]:
        return self.writing(self - other) - self.writing(other - self)

    def writing(self, lines: Counter[bytes]) -> Counter[bytes]:
        """The words that a person may have chosen. In JSON those are in strings and comments, not keys."""
        if self._is_json:
            kept = [
                line.rpartition(b'": ')[2]
                for line in lines.elements()
                if line.endswith(b'"') or (_COMMENT.match(line) and line not in _JSON_LITERALS)
            ]
        else:
            kept = [
                line
                for line in lines.elements()
                if line.strip() not in NOT_WRITING and not _STAMP.fullmatch(line)
            ]
        return Counter(_WORD.findall(b" ".join(kept).lower()))

    def is_part_of(self, other: "Text") -> bool:
        remaining = iter(other.lines)
        return all(line in remaining for line in self.lines)

    @cached_property
    def template(self) -> "Text":
        """What a new buffer may have begun with: its front matter and headings."""
        short = [line for line in self.lines if len(line) < _LONGEST_IN_TEMPLATE]
        header = short.index(b"---", 2) + 1 if short[:1] == [b"---"] and b"---" in short[2:] else 0
        return Text([*short[:header], *filter(HEADING.match, short[header:])], is_json=False)

    def with_lines(self, more: Iterable[bytes]) -> "Text":
        return Text([*more, *self.lines], self._is_json)

    def task_marks(self) -> Counter[bytes]:
        return Counter(found[2] for found in map(TASK_MARK.match, self.lines) if found)

    def beyond(self, other: "Text") -> dict[bytes, list[bytes]]:
        """The lines that `other` lacks, by the last shared line above them."""
        lines, extra = self.lines, dict(self - other)
        runs: dict[bytes, list[bytes]] = {}
        above, done = b"", 0
        for at in compress(count(), map(extra.__contains__, lines)) if extra else ():
            above = next(filter(bytes.strip, reversed(lines[done:at])), above)
            line, done = lines[at], at + 1
            if extra[line] and line.strip():
                extra[line] -= 1
                runs.setdefault(above, []).append(line)
        return runs


def texts_like(model: bytes, others: Iterable[bytes | None], is_json: bool) -> Callable[[bytes], Text]:
    """Makes `model` and `others` ready to be compared. Of very long ones, only the differences are exact."""
    shorten = bytes if is_json else without_shared_parts(model, others)
    models = [] if is_json else long_lines_of(shorten(model))
    return lambda data: Text(cut_like(lines_to_compare(shorten(data), is_json), models), is_json)


class Change:
    """The words that it takes to get from one text to another. Only an edited line keeps any of its own."""

    def __init__(self, before: Text, after: Text, unhurried: bool) -> None:
        gone, new = before.beyond(after), after.beyond(before)
        self.lines_gone = [line for run in gone.values() for line in run]
        self.growth = sum(map(len, new.values())) - len(self.lines_gone)
        self.words_gone: Counter[bytes] = Counter()
        self.words_new = 0
        for above, run in gone.items():
            candidates = new.get(above, [])[::-1]
            for line in run:
                words = Counter(line.split())
                nearby = candidates[: -NEIGHBOURS - 1 : -1]
                if (
                    edited := next((each for each in nearby if _is_edit(line, each, unhurried)), None)
                ) is not None:
                    del candidates[-1 - nearby.index(edited)]
                    kept = Counter(edited.split())
                    self.words_new += (kept - words).total()
                    words -= kept
                self.words_gone.update(words)
            new[above] = candidates
        self.words_new += sum(len(line.split()) for run in new.values() for line in run)
        self.size = self.words_gone.total() + self.words_new


def _is_edit(old: bytes, new: bytes, unhurried: bool) -> bool:
    before, after = (Counter(_WORD.findall(line.lower())) for line in (old, new))
    kept = (before & after).total()
    if 4 * kept >= 3 * before.total() or new.startswith(old):
        return True
    return unhurried and (2 * kept >= before.total() or look_alike(old, new))


def is_label(line: bytes) -> bool:
    """Also with a short value, as a property has."""
    return line.rstrip(b"* ").endswith(b":") or bool(_PROPERTY.fullmatch(line))


def look_alike(one: bytes, other: bytes) -> bool:
    import difflib  # Few saves get here, so a start does not load it.

    return difflib.SequenceMatcher(None, one[:SAMPLE_SIZE], other[:SAMPLE_SIZE]).ratio() >= 0.7
