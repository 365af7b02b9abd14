"""The fields in which a row may hold a passage's text."""

from prostep.storage.rows import Row

TEXT_FIELDS = ("text", "contents", "content", "page_content")


def passage_text(row: Row) -> str:
    """Return a row's text. The field may be empty, but not absent."""
    return row.text(*TEXT_FIELDS, required=not row.fields.keys() & TEXT_FIELDS)
