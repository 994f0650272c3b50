"""Discord calls. They need the voice extra, so only `libraries` may be imported before checking for it."""
