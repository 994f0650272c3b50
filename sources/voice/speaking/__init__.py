"""The synthesisers: Piper on this machine, and hosted ones."""
