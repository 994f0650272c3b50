"""Lorebooks and macros: what a card says, and when."""
