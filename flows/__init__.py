"""Settings, the wiring, the life of the process, and its commands."""
