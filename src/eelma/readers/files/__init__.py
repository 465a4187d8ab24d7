"""Bytes to records: compression, encodings, JSON, tables, archives and pickles."""
