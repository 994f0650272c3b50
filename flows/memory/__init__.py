"""Memory's wiring and its background services."""
