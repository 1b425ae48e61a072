"""Tables. A row is as wide as the first, and a quoted field may go on over several lines."""

from ramet.crdt.format.notes.text.syntax.outline import TOP, Outline


def read(outline: Outline) -> None:
    separator = max((b",", b";", b"\t"), key=outline.lines[0].count)
    widths: list[int] = []
    start = TOP
    for row, line in enumerate(outline.lines):
        if start == TOP and b'"' not in line:
            if line:
                widths.append(line.count(separator))
            continue
        if not (is_quoted := start != TOP):
            widths.append(0)
        outline.owners[row] = start
        parts = line.split(b'"')
        widths[-1] += b"".join(parts[is_quoted::2]).count(separator)
        if len(parts) % 2 == 0:  # A quote in the middle of a plain field, as in 5" nail, opens nothing.
            start = row if not is_quoted and parts[-2][-1:] in (b"", separator) else TOP
    if start != TOP:
        outline.odd("a quote has no end")
    outline.oddities.update(
        ("a row has another width", widths[0], width) for width in set(widths) - {*widths[:1]}
    )
