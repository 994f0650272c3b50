"""The operator's page and the caption overlay, served on loopback."""
