"""What a merge must know of each syntax: which line owns which, and what looks wrong.

These verdicts decide what every device shows, so they use no parser that may change with its version.
They never change either: a better reader takes the next number in `Syntax`.
"""

from ramet.crdt.format.notes.content import Syntax
from ramet.crdt.format.notes.text.syntax import armour, braces, csv, edn, plain, python, toml, xml, yaml
from ramet.crdt.format.notes.text.syntax.outline import Outline, TooDenseError

_READERS = {
    Syntax.PLAIN: plain.read,
    Syntax.JSON: braces.read_json,
    Syntax.CSS: braces.read_css,
    Syntax.BIB: braces.read_bib,
    Syntax.CSV: csv.read,
    Syntax.EDN: edn.read,
    Syntax.PYTHON: python.read,
    Syntax.TOML: toml.read,
    Syntax.XML: xml.read,
    Syntax.YAML: yaml.read,
}


def outline_of(lines: list[bytes], syntax: int, is_bounded: bool) -> Outline | None:
    """None if it `is_bounded`, and the text is too much to read without holding up the daemon."""
    outline = Outline(lines, is_bounded)
    try:
        _READERS[Syntax(syntax)](outline)
    except TooDenseError:
        return None
    outline.oddities.update(armour.blocks(outline.text))
    return outline
