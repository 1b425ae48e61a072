"""Tables. Rows have one width, columns keep their order, and a quoted field may go on over several lines."""

from ramet.crdt.format.notes.text.syntax.outline import TOP, Outline

_SAMPLE = 50


def read(outline: Outline) -> None:
    # Titles may stand above the header, and commas may be decimal marks.
    sample = outline.lines[:_SAMPLE]
    separator = max((b"\t", b";", b","), key=lambda each: sum(each in line for line in sample))
    outline.columns = _columns([line.split(separator) for line in sample])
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
    outline.oddities["rows differ in width"] = max(0, len(set(widths)) - 1)


def _columns(rows: list[list[bytes]]) -> dict[bytes, int]:
    """The names in the first row that has several cells with text."""
    for cells in rows:
        names = {cell.strip(b'" \r'): place for place, cell in enumerate(cells)}
        if len(names.keys() - {b""}) > 1:
            return {name: place for name, place in names.items() if name.strip(b"0123456789.,-")}
    return {}
