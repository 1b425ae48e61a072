"""Cases in which devices edit different words of a paragraph, cells of a table, or keys of front matter."""

import re
import textwrap
from itertools import permutations

from tests.crdt.structure import judges
from tests.crdt.structure.case import Case
from tests.crdt.structure.notes import blocks, notes, phrases


def paragraph(random, devices):
    """One device or more rewraps it. Most also change a word."""
    rows, start, stop = next(blocks(random, "paragraph_open"))
    first = re.match(r"[ \t>]*(?:(?:[-*]|\d+\.) )?", rows[start])[0]
    rest = re.sub(r"[-*\d.]", " ", first)
    words = " ".join(
        [rows[start][len(first) :], *(row.lstrip(" \t>") for row in rows[start + 1 : stop])]
    ).split()
    if len(words) < 24 or any(word.endswith("::") for word in words):  # Those are Logseq's properties.
        return None

    def render(words, width):
        # An empty word is a deleted one. A word with a space in it is two.
        return textwrap.wrap(
            " ".join(filter(None, words)),
            width,
            initial_indent=first,
            subsequent_indent=rest,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def in_note(wrapped):
        return "\n".join([*rows[:start], *wrapped, *rows[stop:]])

    def in_old_rows(changed):
        counts = [len(row[len(first) :].split()) for row in base]
        each = iter(changed)
        texts = [" ".join(filter(None, [next(each) for _ in range(count)])) for count in counts]
        return [(rest if at else first) + text for at, text in enumerate(texts) if text]

    width = random.choice([60, 72, 80, 10_000])
    base, together, sides = render(words, width), list(words), []
    for device, at in enumerate(random.sample(range(1, len(words), 3), devices)):
        changed = list(words)
        if device or random.randrange(2):
            new = random.choice(
                ["", f"new{device}", f"{words[at]} new{device}", f"{words[at]} and new{device} too"]
            )
            changed[at] = together[at] = new
        rewraps = not device or random.randrange(3) == 0
        new_width = random.choice([each for each in (50, 66, 80, 100, 10_000) if device or each != width])
        sides.append(in_note(render(changed, new_width) if rewraps else in_old_rows(changed)))
        # Wrapping can put a dash or a number at the start of a row, which then means something else.
        if judges.markdown(sides[-1]) != judges.markdown(in_note(render(changed, 10_000))):
            return None
    if judges.markdown(in_note(base)) != judges.markdown(in_note(render(words, 10_000))):
        return None
    return Case(in_note(base), sides, [in_note(render(together, 10_000))])


def table(random, devices):
    """Each device changes a cell, or adds or deletes a row, or adds a column. Most pad the table anew."""
    rows, start, stop = next(blocks(random, "table_open", "\n| -"))
    grid = [[cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in rows[start:stop]]
    if (
        len(grid) < 2 + devices
        or len(set(map(len, grid))) > 1
        or not all(row[0] == "|" for row in rows[start:stop])
    ):
        return None
    columns = len(grid[0])

    def render(edits, pads):
        body = {(at, 0): list(cells) for at, cells in enumerate(grid) if at != 1}
        for turn, (verb, at, column, words) in enumerate(edits):
            if verb == "cell":
                body[at, 0][column] = words
            elif verb == "row":
                body[at, turn + 1] = [f"{words} {number}" for number in range(columns)]
            elif verb == "delete":
                del body[at, 0]
        # From the right, so that each new column leaves the others' places as they are.
        for verb, _, column, words in sorted(edits, key=lambda edit: -edit[2]):
            for (at, turn), cells in body.items() if verb == "column" else ():
                cells.insert(column + 1, "" if turn or at in deleted or at % 3 == 2 else f"{words} {at}")
        header, *others = (body[key] for key in sorted(body))
        widths = [max(3, *map(len, cells)) if pads else 0 for cells in zip(header, *others, strict=True)]
        ruled = [header, ["-" * max(width, 3) for width in widths], *others]
        padded = ("| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in ruled)
        return "\n".join([*rows[:start], *padded, *rows[stop:]])

    places = random.sample(range(2, len(grid)), devices)
    verbs = [
        random.choice(["cell", "cell", "row", "row", "delete", "column"][: 5 if at > 1 else 6])
        for at in range(devices)
    ]
    if verbs[1] == "cell" == verbs[0] and columns > 1:
        places[1] = places[0]
    chosen = random.sample(range(columns), min(columns, 2))
    edits = [
        (
            verb,
            at,
            random.choice([*chosen, columns - 1]) if verb == "column" else chosen[number % len(chosen)],
            f"{words} new{number}",
        )
        for number, (verb, at, words) in enumerate(
            zip(verbs, places, phrases(random, devices, 4), strict=True)
        )
    ]
    deleted = {at for verb, at, _, _ in edits if verb == "delete"}  # A new column leaves these rows empty.
    sides = [render([edit], random.randrange(4) > 0) for edit in edits]
    return Case(render([], True), sides, [render(each, True) for each in permutations(edits)])


def keys(random, devices):
    """Each device changes another key, and a plugin stamps each save."""
    text = random.choice([text for text in notes() if text.startswith("---\n") and "\n---\n" in text])
    _, header, body = text.split("---\n", 2)
    entries = re.findall(r"^\w.*\n(?:[ -].*\n)*", header, re.M)
    if (
        "".join(entries) != header
        or len(entries) < devices
        or not judges.front_matter(text)
        or "modified" in header
    ):
        return None
    stamps = [f"2027-01-{day:02}T10:00" for day in random.sample(range(2, 29), devices)]

    def render(changes, stamp):
        changed = "".join(changes.get(at, entry) for at, entry in enumerate(entries))
        return f"---\n{changed}modified: {stamp}\n---\n{body}"

    changes = {}
    for at, words in zip(
        random.sample(range(len(entries)), devices), phrases(random, devices, 4), strict=True
    ):
        entry = entries[at]
        item = re.search(r"^ *- ", entry, re.M)
        added = f"{entry}{item[0]}{words}\n" if item else f"{entry}new{at}:\n  - {words}\n"
        changes[at] = random.choice(
            ["", f"{entry.partition(':')[0]}: {words}\n", f"{entry}new{at}: {words}\n", added]
        )
    sides = [render({at: entry}, stamp) for (at, entry), stamp in zip(changes.items(), stamps, strict=True)]
    return Case(render({}, "2027-01-01T08:00"), sides, [render(changes, max(stamps))], judges.front_matter)


def footnotes(random, devices):
    """Each device gives another sentence the first footnote."""
    sentences = phrases(random, 6, 12)
    places = random.sample(range(6), devices)

    def render(labels):
        marked = [
            f"{text}.[^{labels[at]}]" if at in labels else f"{text}." for at, text in enumerate(sentences)
        ]
        text = "\n\n".join(" ".join(marked[at : at + 2]) for at in (0, 2, 4)) + "\n"
        return text + "".join(f"\n[^{label}]: note{at}\n" for at, label in labels.items())

    together = render({at: number for number, at in enumerate(places, 1)})
    return Case(render({}), [render({at: 1}) for at in places], [together], judges.links)
