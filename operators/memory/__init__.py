"""Recall, summaries and learned facts."""
