"""The index's tables."""

SEARCH = ""
