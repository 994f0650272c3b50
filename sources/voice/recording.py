"""A recording as a source of audio."""

import asyncio
from collections.abc import AsyncGenerator
from itertools import chain
from pathlib import Path

from operators.errors import FamiliarError
from operators.voice.hearing import HEARING_RATE
from operators.voice.speech import FRAME_S

MAX_RECORDING_S = 3600
_FRAME_BYTES = int(HEARING_RATE * FRAME_S) * 2


def read_recording(path: Path) -> bytes:
    """The file's audio as an ear takes it, whatever its rate, channels and sample format."""
    import av

    pcm, resampler = bytearray(), av.AudioResampler("s16", "mono", HEARING_RATE)
    try:
        with path.open("rb") as file, av.open(file, "r", format="wav") as container:
            for frame in chain(container.decode(audio=0), [None]):
                pcm += b"".join(each.to_ndarray().tobytes() for each in resampler.resample(frame))
                if len(pcm) > MAX_RECORDING_S * HEARING_RATE * 2:
                    raise FamiliarError(f"{path} is longer than {MAX_RECORDING_S // 60} minutes.")
    except (av.FFmpegError, IndexError):
        raise FamiliarError(f"{path} is not a WAV file that can be read.") from None
    return bytes(pcm)


async def in_real_time(pcm: bytes, start_s: float) -> AsyncGenerator[bytes, None]:
    """Each frame at the moment, on the loop's clock, when a microphone would have finished taking it in."""
    now = asyncio.get_running_loop().time
    for number, offset in enumerate(range(0, len(pcm), _FRAME_BYTES), 1):
        await asyncio.sleep(start_s + number * FRAME_S - now())
        yield pcm[offset : offset + _FRAME_BYTES]
