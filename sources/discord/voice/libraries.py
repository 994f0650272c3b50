"""The native libraries of a call. Each check raises FamiliarError, saying how to mend what is wrong."""

from contextlib import suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from discord import opus

from operators.errors import FamiliarError


def check_davey() -> None:
    """From 0.2 on, keys need calls that discord.py does not make, and a call is mute without any error."""
    found = version("davey")
    if not found.startswith("0.1."):
        raise FamiliarError(f"With davey {found}, nobody would hear the bot. Install 'davey>=0.1.7,<0.2'.")


def load_opus() -> None:
    """Load the system's libopus, or else the copy in PyAV's wheel."""
    with suppress(opus.OpusNotLoaded):
        opus.Encoder.get_opus_version()
        return
    if (spec := find_spec("av")) and spec.origin:
        package = Path(spec.origin).parent
        for path in (*package.parent.glob("av.libs/libopus*"), *package.glob(".dylibs/libopus*")):
            with suppress(OSError):
                opus.load_opus(str(path))
                return
    raise FamiliarError("libopus was not found. Install it: `apt install libopus0` or `brew install opus`.")
