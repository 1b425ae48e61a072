"""The choice of how to carry a file: as a page, as JSON, inline or as a blob."""

import re
from typing import Final

from ramet.crdt.format.notes.content import Content, Form, Handling, Syntax
from ramet.crdt.format.page.syntax.text import MAX_PAGE_LINES

MAX_PAGE_SIZE: Final = 8 << 20
MAX_INLINE_SIZE: Final = 16 << 10
MAX_JSON_SIZE: Final = 512 << 10
MAX_TEXT_SIZE: Final = (256 << 10) - 1
"""An edit of text is inline up to this size. Every device keeps so small a blob, to compare it with."""
MAX_LARGE_TEXT_SIZE: Final = 4 << 20
"""Up to this size, a device that has the common base merges text, and saves the result."""
IGNORE_FILE: Final = b".rametignore"
MAX_IGNORE_SIZE: Final = 1 << 20
"""The ignore file is inline up to this size, so that its rules arrive with its op."""
JSON_ENDINGS: Final = (b".json", b".canvas")
_SUFFIXES = (b".md", b".markdown", b".txt", b".org", b".qmd", b".mdx", b".rst", b".adoc")
_DRAWING = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(?:(?!---).*\n){0,200}?excalidraw-plugin:")
_CONTROL_BYTES = bytes({*range(32)} - {*b"\t\n\f\r\x1b"})
# These are text, but one line depends on the offsets or ids in others.
_FRAGILE_ENDINGS = (b".excalidraw", b".excalidraw.md", b".excalidraw.svg", b".pdf")
_ENDINGS_OF = {
    Syntax.JSON: b"json jsonc json5 canvas geojson ipynb webmanifest code-workspace",
    Syntax.CSS: b"css scss less",
    Syntax.BIB: b"bib",
    Syntax.CSV: b"csv tsv",
    Syntax.EDN: b"edn clj cljs cljc",
    Syntax.PYTHON: b"py pyi pyw",
    Syntax.TOML: b"toml",
    Syntax.XML: b"xml svg xhtml xsl opml gpx kml plist drawio csl mm",
    Syntax.YAML: b"yaml yml base cff",
}
_SYNTAX_OF = {ending: syntax for syntax, endings in _ENDINGS_OF.items() for ending in endings.split()}
_STARTS = (
    (Syntax.XML, rb"<\?xml"),
    (Syntax.JSON, rb'[{\[]\r?\n\s*["{]'),
    (Syntax.PYTHON, rb"#!.{0,40}python"),
)
_VIEW_STATE = re.compile(
    rb"/(?:\.obsidian[^/]*/(?:graph\.json|workspace(?:-mobile)?(?:\.json)?"
    rb"|plugins/(?:recent-files-obsidian/data|remember-cursor-position/cursor-positions)\.json)"
    rb"|logseq/(?:pages-)?metadata\.edn|\.idea/workspace\.xml|\.org-id-locations|\.netrwhist|Session\.vim)\Z"
)


def is_page_name(name: bytes) -> bool:
    name = name.lower()
    return name.endswith(_SUFFIXES) and not name.endswith(b".excalidraw.md")


def is_settings(path: bytes) -> bool:
    """Whether a program may have written the file by itself, with its defaults."""
    *folders, name = path.lower().split(b"/")
    return name.endswith(b".json") or any(each.startswith(b".") or each == b"logseq" for each in folders)


def is_page(name: bytes, data: bytes) -> bool:
    """Whether the file merges by line. Excalidraw drawings do not, since a merge would corrupt them."""
    if not is_page_name(name) or len(data) > MAX_PAGE_SIZE or b"\0" in data or _DRAWING.match(data):
        return False
    if len(data) >= MAX_PAGE_LINES and data.count(b"\n") >= MAX_PAGE_LINES:
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def is_text(name: bytes, data: bytes, max_size: int = MAX_TEXT_SIZE) -> bool:
    """Whether a file that is no page may merge by line. Its encoding does not matter."""
    if name == IGNORE_FILE or name.lower().endswith(_FRAGILE_ENDINGS) or len(data) > max_size:
        return False
    is_binary = b"\0" in data or len(data.translate(None, _CONTROL_BYTES)) < len(data)
    return not (is_binary or data.startswith(b"%PDF-") or _DRAWING.match(data))


def may_be_large_text(content: Content) -> bool:
    is_large = MAX_INLINE_SIZE < content.size <= MAX_LARGE_TEXT_SIZE
    return is_large and content.form in (Form.INLINE, Form.BLOB) and content.handling == Handling.MERGED


def syntax_of(name: bytes, data: bytes) -> Syntax:
    if syntax := _SYNTAX_OF.get(name.lower().rpartition(b".")[2]):
        return syntax
    return next((syntax for syntax, start in _STARTS if re.match(start, data)), Syntax.PLAIN)


def is_view_state(path: bytes) -> bool:
    """Whether the file only tells an editor what was on its screen, so that nobody misses a version."""
    return bool(_VIEW_STATE.search(b"/" + path))


def needs_bytes(name: bytes, size: int, is_edit: bool = False) -> bool:
    """False if the file is a blob whatever it holds."""
    if is_edit and size <= MAX_TEXT_SIZE:
        return True
    return _whole_form(name, size) != Form.BLOB or (size <= MAX_PAGE_SIZE and is_page_name(name))


def form_of(name: bytes, data: bytes, is_edit: bool = False, handling: Handling = Handling.MERGED) -> Form:
    """Larger text starts as a blob, since most of it is never edited and a first sync need not read it."""
    form = _whole_form(name, len(data))
    if handling == Handling.WHOLE and name != IGNORE_FILE:
        return _whole_form(b"", len(data))
    if is_page(name, data):
        return Form.PAGE
    return Form.INLINE if form == Form.BLOB and is_edit and is_text(name, data) else form


def _whole_form(name: bytes, size: int) -> Form:
    if size <= MAX_JSON_SIZE and name.lower().endswith(JSON_ENDINGS):
        return Form.JSON
    return Form.INLINE if size <= (MAX_IGNORE_SIZE if name == IGNORE_FILE else MAX_INLINE_SIZE) else Form.BLOB
