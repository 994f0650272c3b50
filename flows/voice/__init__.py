"""The wiring of voice."""
