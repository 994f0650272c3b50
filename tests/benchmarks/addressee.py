"""How well the model-free step finds the replies to someone: python -m tests.benchmarks.addressee IRC_FOLDER

The familiar takes the seat of each speaker with ten or more labelled messages. A log does not say whom the seat
was answering, so that is whoever it names, or else whoever last seemed to speak to it.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from operators.room.attention import Attention
from operators.turn.address import is_named
from tests.benchmarks.tables import print_table


def tally(lines: list[dict]) -> Counter:
    counts = Counter()
    speakers = Counter(line["speaker"] for line in lines if "reply_to" in line and not line.get("bot"))
    for seat in (speaker for speaker, messages in speakers.items() if messages >= 10):
        attention, own, asker = Attention(), set(), []
        for line in lines:
            if line["speaker"] == seat:
                own.add(line["id"])
                attention.spoke(attention.named_in(line["text"]) or asker, line["t"])
                continue
            named = is_named(line["text"], (seat,))
            if picked := attention.hear(line["speaker"], line["text"], line["t"]) | named:
                asker = [line["speaker"]]
            if "reply_to" in line:
                is_reply = bool(own.intersection(line["reply_to"]))
                counts.update(lines=1, replies=is_reply, picked=picked, found=picked and is_reply)
    return counts


if __name__ == "__main__":
    logs = {
        path.stem: tally([json.loads(line) for line in path.read_text().splitlines()])
        for path in sorted(Path(sys.argv[1]).glob("*.jsonl"))
    }
    print_table(
        ["Log", "Messages", "Replies", "Precision", "Recall"],
        *(
            [
                name,
                n["lines"],
                n["replies"],
                f"{n['found'] / n['picked']:.3f}",
                f"{n['found'] / n['replies']:.3f}",
            ]
            for name, n in (logs | {"All": sum(logs.values(), Counter())}).items()
        ),
    )
