"""Audio as numbers, for hearing and speaking alike."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]  # mono, from -1 to 1


def samples_of(pcm: bytes) -> Samples:
    return np.frombuffer(pcm, "<i2", len(pcm) // 2).astype(np.float32) / np.float32(2**15)
