"""Hearing and speaking: ports, and the stages that take turns."""
