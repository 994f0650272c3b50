"""Keyword and vector search over turns, facts and notes."""
