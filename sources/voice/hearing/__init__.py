"""Turn each speaker's audio into bursts of words."""
