"""Read character cards and lorebooks as other programs export them."""
