"""The manners of a busy channel."""
