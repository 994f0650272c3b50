"""Compare what was heard with what was said, whatever its case, punctuation and way of writing numbers."""

import re
from collections.abc import Sequence

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
SPELLINGS = {str(value): name for value, name in enumerate(NUMBERS)} | {
    "mr": "mister",
    "ok": "okay",
    "realized": "realised",
    "favorite": "favourite",
    "color": "colour",
}


def words(text: str) -> list[str]:
    return [SPELLINGS.get(word, word) for word in re.findall(r"[a-z]+|\d+", text.lower().replace("'", ""))]


def align(said: Sequence[str], heard: str) -> list[tuple[int, str]]:
    """For each text that was said, its word errors and its share of `heard`, by least edit distance."""
    expected = [(owner, word) for owner, text in enumerate(said) for word in words(text)]
    got = words(heard)
    cost = {(0, 0): 0}
    came_from = {}
    for i in range(len(expected) + 1):
        for j in range(not i, len(got) + 1):
            steps = {(i - 1, j): 1, (i, j - 1): 1}
            if i and j:
                steps[i - 1, j - 1] = expected[i - 1][1] != got[j - 1]
            cost[i, j], came_from[i, j] = min((cost[at] + n, at) for at, n in steps.items() if at in cost)

    errors, shares = [0] * len(said), [[] for _ in said]
    at = len(expected), len(got)
    while before := came_from.get(at):
        owner = expected[max(at[0] - 1, 0)][0]
        errors[owner] += cost[at] - cost[before]
        shares[owner][:0] = got[before[1] : at[1]]
        at = before
    return [(count, " ".join(share)) for count, share in zip(errors, shares, strict=True)]
