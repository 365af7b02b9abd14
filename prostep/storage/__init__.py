"""Generic file I/O: text, rows, tables, atomic writes and the cache."""
