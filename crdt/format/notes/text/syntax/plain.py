"""Any other text. A line belongs to the less indented one above it, or to a `[section]` as in INI files."""

from ramet.crdt.format.notes.text.syntax.outline import TOP, Outline


def read(outline: Outline) -> None:
    outline.limit(b"", work_of_a_line=5)
    outline.own_by_indentation()
    section = TOP
    for row, line in enumerate(outline.lines):
        if line[:1] == b"[" and line.rstrip()[-1:] == b"]":
            section = row
        elif outline.owners[row] == TOP:
            outline.owners[row] = section
    outline.check_keys(rb"\s*(?:(?:export|const|let|var) )?([\w.-]+(?=\s*=)|\[[\w. -]+\]$)")
