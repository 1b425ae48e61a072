"""The text of one note, as a CRDT of lines. docs/merging.md shows what it does, docs/page-format.md how."""

from ramet.crdt.page.describe import describe
from ramet.crdt.page.fold import fold
from ramet.crdt.page.page import Page, PageOp
from ramet.crdt.page.patch import patched, rows_of
from ramet.crdt.page.payload import Payload, first_text, sole_text
from ramet.crdt.page.text import MAX_PAGE_SIZE, distance, has_writing, is_page, is_page_name, only_removes
from ramet.crdt.page.view import Conflict

__all__ = [
    "MAX_PAGE_SIZE",
    "Conflict",
    "Page",
    "PageOp",
    "Payload",
    "describe",
    "distance",
    "first_text",
    "fold",
    "has_writing",
    "is_page",
    "is_page_name",
    "only_removes",
    "patched",
    "rows_of",
    "sole_text",
]
