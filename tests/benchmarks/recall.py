"""Measures how well and how fast memory is searched.

Usage: python -m tests.benchmarks.recall DATA [--turns N ...]

DATA holds locomo/*.json, a LoCoMo conversation each, and irc/*.jsonl, lines of {"speaker": ..., "text": ...}.
It scores LoCoMo through the real commands, and times searches among N turns.
"""

import argparse
import asyncio
import json
import os
import random
import re
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from itertools import chain, count, cycle, islice, takewhile
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from operators.messages import Author, Line
from sinks.log import log_event
from sinks.store.database import Database
from sinks.store.history import HistoryStore
from sinks.store.search.index import SearchIndex
from sources.embeddings import LocalEmbedder
from tests.benchmarks.tables import print_table

CHANNELS = [str(number) for number in range(20)]
QUERIES = 500
HITS = 40  # as a reply asks for


def conversations(data):
    return {path.stem: json.loads(path.read_text()) for path in sorted(data.glob("locomo/*.json"))}


def turns_of(sample):
    sessions = sample["conversation"]
    for name in takewhile(sessions.__contains__, (f"session_{number}" for number in count(1))):
        time = datetime.strptime(f"{sessions[f'{name}_date_time']} +0000", "%I:%M %p on %d %B, %Y %z")
        for turn in sessions[name]:
            photo = f" [{turn['blip_caption']}]" if turn.get("blip_caption") else ""
            said = {"role": "user", "author": turn["speaker"], "text": turn["text"] + photo}
            yield {"id": turn["dia_id"], **said, "time": time.isoformat()}


def questions_of(sample, ids):
    for question in sample["qa"]:
        cited = re.findall(r"D:?(\d+):(\d+)", " ".join(question["evidence"]))
        evidence = {f"D{int(session)}:{int(turn)}" for session, turn in cited} & ids
        if evidence and question["category"] <= 4:
            yield " ".join(question["question"].split()), evidence


def recalls(sample, embeddings):
    """For each question, the share of its evidence among the top ten."""
    turns = list(turns_of(sample))
    questions = list(questions_of(sample, {turn["id"] for turn in turns}))
    with TemporaryDirectory() as home:

        def familiar(*arguments, stdin=""):
            command = [sys.executable, "-c", "from flows.cli import main; main()", *arguments]
            environment = {**os.environ, "FAMILIAR_HOME": home, "FAMILIAR_ID": "bench"}
            return subprocess.check_output(command, input=stdin, env=environment, text=True)

        (file := Path(home, "turns.jsonl")).write_text("\n".join(map(json.dumps, turns)))
        familiar("history", "import", "--channel", "1", file)
        if not embeddings:
            Path(home, "bench", "character.toml").write_text("[memory]\nembeddings = false\n")
        asked = "\n".join(text for text, *_ in questions)
        answers = familiar("memory", "search", "--channel", "1", "--limit", "10", "--json", stdin=asked)
    for (_, evidence), answer in zip(questions, answers.splitlines(), strict=True):
        yield len(evidence & {hit["id"] for hit in json.loads(answer)["hits"]}) / len(evidence)


def score(data):
    samples, rows = conversations(data), []
    for name, embeddings in (("Default", True), ("Keywords alone", False)):
        each = [list(recalls(sample, embeddings)) for sample in samples.values()]
        rows.append([name, *(f"{mean(values):.3f}" for values in (*each, list(chain(*each))))])
    print_table(["Recall@10", *samples, f"All {sum(map(len, each))} questions"], *rows)


def chat_messages(data):
    lines = [json.loads(line) for path in sorted(data.glob("irc/*.jsonl")) for line in path.open()]
    turns = [turn for sample in conversations(data).values() for turn in turns_of(sample)]
    return [(line["speaker"], line["text"]) for line in lines] + [(t["author"], t["text"]) for t in turns]


class RememberingEmbedder(LocalEmbedder):
    """Embeds each distinct text once, which makes a large corpus quick to build."""

    def __init__(self):
        super().__init__()
        self.known = {}

    async def embed(self, text):
        if text not in self.known:
            self.known[text] = await super().embed(text)
        return self.known[text]


@asynccontextmanager
async def opened(path, embedder):
    async with asyncio.TaskGroup() as tasks, Database(path) as database:
        serving = tasks.create_task(embedder.serve())
        await embedder.settled()
        index = SearchIndex(database, path, embedder, log_event)
        yield database, index
        await index.aclose()
        serving.cancel()


async def timed(work):
    start = perf_counter()
    await work
    return perf_counter() - start


async def build(path, messages, turns):
    """Repeat the messages in order, a minute apart, until the channels hold so many turns."""
    said, start = enumerate(cycle(messages)), datetime(2023, 1, 1, tzinfo=UTC)
    async with opened(path, RememberingEmbedder()) as (database, index):
        for channel in CHANNELS:
            lines = [
                Line(str(number), "user", Author(name, name), text, start + timedelta(minutes=number))
                for number, (name, text) in islice(said, turns // len(CHANNELS))
            ]
            await HistoryStore(database).add(channel, lines)
        await index.catch_up()


async def probe(path, queries):
    async with opened(path, LocalEmbedder()) as (_, index):
        load_s = await timed(index.catch_up())
        times = [await timed(index.search(frozenset(CHANNELS), query, HITS)) for query in queries]
    ours, models = (
        resource.getrusage(who).ru_maxrss / 1024 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    spread = (f"{seconds * 1000:.0f} ms" for seconds in np.percentile(times, [50, 95]))
    return [
        *spread,
        f"{load_s:.1f} s",
        f"{ours:.0f} + {models:.0f} MB",
        f"{path.stat().st_size / 1e6:.0f} MB",
    ]


def run(step, *arguments):
    return asyncio.run(step(*arguments))


def time_searches(data, turns):
    messages = chat_messages(data)
    random.Random(0).shuffle(places := list(range(len(messages))))
    asked = set(places[:QUERIES])
    stored = [message for place, message in enumerate(messages) if place not in asked]
    queries = [messages[place][1] for place in asked]
    # A fresh process for each step, so that the memory of building does not count as that of searching.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(run, build, Path(folder, "db"), stored, turns).result()
        return pool.submit(run, probe, Path(folder, "db"), queries).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--turns", type=int, nargs="*", default=[100_000, 1_000_000])
    arguments = parser.parse_args()
    score(arguments.data)
    print_table(
        ["Turns", "p50", "p95", "Load", "Memory, with the model's process", "File"],
        *([f"{turns:,}", *time_searches(arguments.data, turns)] for turns in arguments.turns),
    )


if __name__ == "__main__":
    main()
