"""The keys of `[cost]`."""

from operators.settings import Settings


class CostSettings(Settings):
    pass
