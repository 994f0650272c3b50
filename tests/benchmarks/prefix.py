"""How much of each prompt repeats the one before, and whether private words cross channels.

python -m tests.benchmarks.prefix DATA, where DATA holds `locomo/` and `cards/`.
"""

import asyncio
import json
import os
import sys
from itertools import pairwise
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from tests.benchmarks.tables import print_table
from tests.loopback.stage import ANN, SETTINGS, Stage, prompt, staged

TURNS = 40
FACTS = json.dumps(
    {
        "facts": [
            {"about": "Ann", "fact": f"Ann has kept up her hobby number {n} for years."} for n in range(4)
        ],
        "replacements": [],
    }
)
MODELS = {"reply": {"model": "speaker"}, "memory": {"model": "judge"}, "summary": {"model": "judge"}}


def dialogue(path: Path) -> list[dict]:
    sessions = json.loads(path.read_text())["conversation"]
    return [turn for session in sessions.values() if isinstance(session, list) for turn in session]


async def shares(
    stage: Stage, talk: list[dict], card: Path | None, past: str, words: int, lore: bool
) -> list[float]:
    """`past` says where the dialogue's earlier turns are: "here", in a channel "nearby", or "nowhere"."""
    familiar, guild = stage.familiar, stage.discord.add_guild()
    familiar.env.update(HOME=str(Path.home()))  # for the cached embedding model
    if card:
        familiar.env["FAMILIAR_ID"], familiar.folder = "card", familiar.folder.with_name("card")
        await familiar.cli("init", "card", "--card", card)
    familiar.configure(**SETTINGS | {"llm": MODELS, "name": "Aria"})
    here, nearby = (familiar.summon(stage.discord.add_channel(guild)) for _ in range(2))
    if past != "nowhere":
        turns = [
            {
                "id": str(n),
                "role": "user",
                "author": turn["speaker"],
                "text": turn["text"],
                "time": "2026-01-01",
            }
            for n, turn in enumerate(talk[:300])
        ]
        await familiar.import_history(here if past == "here" else nearby, turns)
        await familiar.cli("memory", "search", "--channel", here.id, "index")
    stage.will_decide(FACTS)
    async with familiar.running():
        await asyncio.sleep(2)
        for n in range(TURNS):
            reply = " ".join(turn["text"] for turn in talk[301 + 2 * n :][:20]).split()[:words]
            stage.will_say(" ".join(reply).replace(".", ",").replace("!", ",").replace("?", ","))
            await stage.ask(
                here, f"Aria, {talk[300 + 2 * n]['text']}" + " In the forest!" * (lore and n % 5 == 4), ANN
            )
            await asyncio.sleep(0.1)
    prompts = [json.dumps(call.messages, ensure_ascii=False) for call in stage.replies]
    return [len(os.path.commonprefix(pair)) / len(pair[1]) for pair in pairwise(prompts)]  # noqa: RUF071


async def leaks(stage: Stage) -> tuple[int, int]:
    discord, guild = stage.discord, stage.discord.add_guild()
    hall, shut = discord.add_channel(guild), discord.add_channel(guild, private=True)
    places = [
        shut,
        discord.add_thread(shut),
        discord.add_thread(hall, private=True),
        discord.add_channel(guild, nsfw=True),
        discord.add_dm(ANN),
        stage.channel(),
    ]
    async with stage.familiar.running():
        for n, place in enumerate(places):
            await stage.ask(stage.familiar.summon(place), f"Aria, my locker code is marzipan{n}")
        await stage.ask(stage.familiar.summon(hall), "Aria, what is my locker code?")
    return prompt(stage.replies[-1]).count("marzipan"), len(places)


async def main(data: Path) -> None:
    talk, card = dialogue(data / "locomo/conv-43.json"), data / "cards/seraphina-v3.png"
    rows = []
    usual = [("nowhere", 25), ("nowhere", 100), ("here", 25), ("nearby", 25), ("nearby", 100)]
    for name, character, lore, cases in (
        ("A card", card, False, usual),
        ("A card; every fifth message fires lore", card, True, [usual[0], usual[3]]),
        ("One line", None, False, usual),
    ):
        for past, words in cases:
            with TemporaryDirectory() as root:
                async with staged(Path(root)) as stage:
                    share = mean(await shares(stage, talk, character, past, words, lore))
            rows.append([name, past, words, f"{share:.3f}"])
    print_table(["Character", "300 earlier turns", "Words a reply", "Mean share"], *rows)
    with TemporaryDirectory() as root:
        async with staged(Path(root)) as stage:
            print("Private facts in a public channel's prompt: {} of {}".format(*await leaks(stage)))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
