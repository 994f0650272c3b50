"""Discord as a source of input."""
