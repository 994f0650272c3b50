"""Scores the chunker on sentence-boundary rules, and times it.

Usage: python -m tests.benchmarks.sentences RULES.json, a list of {"text": ..., "sentences": [...]}.
"""

import argparse
import json
import timeit
from pathlib import Path

import reactivex as rx

from operators.bridge import Operator
from operators.model import Piece
from operators.text.chunk import chunk, split
from operators.text.clean import clean
from tests.benchmarks.tables import print_table

TOKEN_LENGTH = 4
PROSE = (
    'Dr. Vale looked up from the map. "We leave at dawn. Pack light," she said. *She smiles.* It is late. '
)
SAMPLES = {
    "paragraphs": PROSE * 2 + "\n\n",
    "one paragraph": PROSE,
    "unclosed brackets": "(" + PROSE,
    "no spaces": "夜が明けた。「行こう。早く！」と彼は言った。",
    "code": "```python\n" + "total += price(item)\n" * 200 + "```\n",
}


def print_score(path: Path) -> None:
    rules = json.loads(path.read_text(encoding="utf-8"))
    misses = [found for rule in rules if (found := split(rule["text"], 0)) != rule["sentences"]]
    print(
        f"Rules passed: {len(rules) - len(misses)} of {len(rules)}",
        *(f"- wrong: {found}" for found in misses),
        "",
        sep="\n",
    )


def microseconds_per_token(operator: Operator[Piece, Piece], text: str) -> float:
    tokens: list[Piece] = [text[at : at + TOKEN_LENGTH] for at in range(0, len(text), TOKEN_LENGTH)]
    stream = rx.from_iterable(tokens).pipe(operator)
    return min(timeit.repeat(stream.subscribe, number=1, repeat=3)) * 1e6 / len(tokens)


def print_times() -> None:
    operators = {"chunk(400)": chunk(400), "chunk(0)": chunk(0), "clean": clean(["Aria"], ["Bob"])}
    rows = []
    for name, sample in SAMPLES.items():
        texts = [(sample * (length // len(sample) + 1))[:length] for length in (1_000, 200_000)]
        times = (
            (microseconds_per_token(operator, text) for text in texts) for operator in operators.values()
        )
        rows.append([name, *(f"{short:.1f} / {long:.1f}" for short, long in times)])
    print_table(["µs a token, at 1,000 / 200,000 characters", *operators], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", type=Path)
    print_score(parser.parse_args().rules)
    print_times()
