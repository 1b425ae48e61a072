"""The names and the changes that people choose."""

import json

from tests.sim.words import reword

_FOLDERS = [b"", b"", b"", b"", b"a/", b"a/", b"b/", b"a/c/", b"A/"]
_USUAL = [b"journal.md", b"journal.md", b"todo.md", b"Untitled.md", b"n.txt", b"pic.bin"]
_ODD = [
    b"Journal.md",
    b"Todo.md",
    b"what?.md",
    "caf\xe9.md".encode(),
    "cafe\u0301.md".encode(),
    b"app.json",
    b"list.cfg",
]


def any_folder(rng):
    return rng.choice(_FOLDERS)


def any_path(rng):
    return any_folder(rng) + rng.choice(_USUAL if rng.random() < 0.7 else _ODD)


def first_text(rng, path, word):
    if path.endswith(b".bin"):
        return b"\xff " + word() + bytes(rng.choice([10, 20_000]))
    if path.endswith(b".json"):
        return edited(rng, path, b"{}", word)
    template = rng.choice([b"", b"# Today\n\n- \n", b"---\ntags: [a]\n---\n"])
    lines = b"".join(b"- %s\n" % word() for _ in range(3))
    return template + rng.choice([b"", b"- %s\n" % word(), b"%s\n\n%s" % (word(), word()), lines])


def edited(rng, path, data, word):
    if path.endswith(b".json"):
        try:
            return json.dumps(json.loads(data) | {rng.choice("abc"): word().decode()}).encode()
        except (TypeError, ValueError):
            pass
    lines = data.split(b"\n")
    at = rng.randrange(len(lines))
    match rng.randrange(8):
        case 0 | 1:
            lines.insert(at + 1, b"%s- %s" % (b"  " * rng.randrange(3), word()))
        case 2 | 3:
            lines[at] += b" " + word()
        case 4 | 5:
            del lines[at]
        case 6:
            lines.insert(rng.randrange(len(lines)), rng.choice([b"", b"  "]) + lines.pop(at))
        case 7:
            lines[at] = reword(lines[at], word())
    return b"\n".join(lines)
