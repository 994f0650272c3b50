"""Score a search's candidates by their words, their meaning, and the lines around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from operators.memory.recall import Hit

# A matched word scores its rarity, about 2 to 10. The other weights are on that scale.
MEANING = 20  # for each unit of cosine above UNRELATED
SPEAKER = 5  # for being said by, or about, someone whom the query names
NEIGHBOUR = 0.5  # the share of a line's match that it lends to the two lines on each side
QUESTION = 0.9  # the share that a question lends to its answer
UNRELATED, RELATED, LIKELY = 0.2, 0.3, 0.5  # cosines
CONVERSATION_GAP_S = 6 * 3600

Scores: TypeAlias = NDArray[np.float64]
Places: TypeAlias = NDArray[np.intp]  # positions among the candidates; -1 for none


@dataclass(frozen=True, slots=True)
class Matches:
    """Which candidates hold which of the query's terms."""

    held: NDArray[np.bool_]  # a row for each term, a column for each candidate
    rarity: Scores  # of each term


@dataclass(frozen=True, slots=True)
class Candidates:
    hits: Sequence[Hit]
    previous: Places  # of the line before each
    words: Matches
    speakers: Matches
    dates: Matches
    similarity: Scores  # cosines to the query; NaN where there is no vector


def rarity(matching: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return float(np.log1p((total - matching + 0.5) / (matching + 0.5)))


def rank(candidates: Candidates, limit: int) -> list[Hit]:
    """The best of those that bear on the query, or that follow a line that does."""
    hits, words, dates = candidates.hits, candidates.words, candidates.dates
    previous = _within_conversation(hits, candidates.previous)
    neighbours = _neighbours(hits, previous)

    def from_neighbours(values: Scores) -> Scores:
        lent = [weight * np.where(places < 0, 0, values[..., places]) for places, weight in neighbours]
        return np.asarray(np.max(lent, axis=0))

    def total(matches: Matches, shares: Scores | NDArray[np.bool_]) -> Scores:
        return np.asarray((matches.rarity[:, None] * shares).sum(axis=0))

    held, named = words.held.astype(np.float64), candidates.speakers.held.any(axis=0)
    # Until an entry has its vector, the share of the query's words that it holds stands in.
    guess = LIKELY * total(words, held) / (words.rarity.sum() or 1)
    similarity = np.where(np.isnan(candidates.similarity), guess, candidates.similarity)
    meaning = np.maximum(similarity - UNRELATED, 0)
    score = (
        total(words, np.maximum(held, from_neighbours(held)))
        + total(dates, dates.held)
        + MEANING * (meaning + NEIGHBOUR * from_neighbours(meaning))
        + SPEAKER * named
    )
    related = words.held.any(axis=0) | dates.held.any(axis=0) | named | (similarity >= RELATED)
    kept = np.flatnonzero(related | (related[previous] & (previous >= 0)))
    best = kept[np.argsort(-score[kept], kind="stable")[:limit]]
    return [replace(hits[place], score=float(score[place])) for place in best]


def _within_conversation(hits: Sequence[Hit], previous: Places) -> Places:
    seconds = np.array([hit.time.timestamp() if hit.time else 0 for hit in hits])
    return np.where(abs(seconds - seconds[previous]) <= CONVERSATION_GAP_S, previous, -1)


def _neighbours(hits: Sequence[Hit], previous: Places) -> list[tuple[Places, Scores | float]]:
    """Where each candidate's neighbours stand, and how much they count. A fact or a note is its own neighbour."""
    places = np.arange(len(hits))
    following = np.full_like(previous, -1)
    following[previous[previous >= 0]] = places[previous >= 0]
    asks = np.array([any(mark in hit.text for mark in "?？؟") for hit in hits])
    return [
        (previous, np.where(asks[previous], QUESTION, NEIGHBOUR)),
        (following, NEIGHBOUR),
        *((np.where(step < 0, -1, step[step]), NEIGHBOUR) for step in (previous, following)),
        (np.where([hit.kind == "turn" for hit in hits], -1, places), NEIGHBOUR),
    ]
