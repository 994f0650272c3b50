"""Score a search's candidates by their words, their meaning, and the lines around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from operators.memory.recall import Hit


@dataclass(frozen=True, slots=True)
class Matches:
    """Which candidates hold which of the query's terms."""

    held: NDArray[np.bool_]  # a row for each term, a column for each candidate
    rarity: NDArray[np.float64]  # of each term


@dataclass(frozen=True, slots=True)
class Candidates:
    hits: Sequence[Hit]
    previous: NDArray[np.intp]  # where in `hits` the line before each stands, or -1
    words: Matches
    speakers: Matches
    dates: Matches
    similarity: NDArray[np.float64]  # cosines to the query; NaN where there is no vector


def rarity(matching: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return float(np.log1p((total - matching + 0.5) / (matching + 0.5)))


def rank(candidates: Candidates, limit: int) -> list[Hit]:
    score = candidates.words.rarity @ candidates.words.held + 10 * np.nan_to_num(candidates.similarity)
    best = np.argsort(-score, kind="stable")[:limit]
    return [replace(candidates.hits[each], score=float(score[each])) for each in best]
