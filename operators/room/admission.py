"""Who is heard."""

from operators.settings import Settings


class AccessSettings(Settings):
    pass
