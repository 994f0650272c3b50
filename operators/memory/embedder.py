"""The port to a model that turns text into vectors."""

from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 384

Vector: TypeAlias = NDArray[
    np.int8
]  # only its direction counts; all zeros for a text that the model cannot read


class Embedder(Protocol):
    model: str

    async def settled(self) -> None:
        """Wait until the model serves, or has failed to."""

    async def embed(self, text: str) -> Vector | None:
        """None, at once, while the model is not there."""
