"""The stages that decide when a turn runs, and see it through."""
