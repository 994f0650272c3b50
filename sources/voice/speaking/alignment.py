"""Finds where written words end in what a synthesiser really said."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain

import numpy as np


def word_ends(
    words: Sequence[Sequence[str]], said: Sequence[str], said_ends_s: Sequence[float]
) -> list[float]:
    """`words` spells each word in the symbols of `said`: phonemes, or letters.

    The two differ where words run together or are read otherwise in context. Times there are interpolated.
    """
    written = list(chain.from_iterable(words))
    anchors = {0: 0, len(written): len(said)}
    for block in SequenceMatcher(None, written, said, autojunk=False).get_matching_blocks()[:-1]:
        anchors = {block.a: block.b, block.a + block.size: block.b + block.size} | anchors
    in_written, in_said = zip(*sorted(anchors.items()), strict=True)
    places = np.interp(list(accumulate(map(len, words))), in_written, in_said)
    return [float(end_s) for end_s in np.interp(places, range(len(said) + 1), [0, *said_ends_s])]
