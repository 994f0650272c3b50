"""Whatever has an effect."""
