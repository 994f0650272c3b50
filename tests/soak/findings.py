"""Compare what the servers saw with what the familiar stored."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

from tests.soak.scene import MESSAGE_MARK, PART_MARK, Scene, reply_of

_EXPECTED = (
    ("logging/__init__.py", "File too large"),
    ("discord/gateway.py", "Cannot write to closing transport"),
)


@dataclass
class Findings:
    figures: dict[str, str] = field(default_factory=dict)
    checks: dict[str, list[str]] = field(default_factory=dict)  # the cases that break each

    @property
    def failures(self) -> dict[str, list[str]]:
        return {check: cases for check, cases in self.checks.items() if cases}

    @property
    def table(self) -> dict[str, str]:
        return self.figures | {check: str(len(cases)) for check, cases in self.checks.items()}

    def note(self, check: str, cases: Iterable[str]) -> None:
        self.checks.setdefault(check, []).extend(cases)


def audit(scene: Scene, findings: Findings) -> None:
    with closing(sqlite3.connect(scene.familiar.folder / "familiar.db")) as db:
        damage = [row for (row,) in db.execute("PRAGMA integrity_check") if row != "ok"]
        db.execute("INSERT INTO keywords (keywords) VALUES ('integrity-check')")  # raises if it is damaged
        lines = db.execute("SELECT role, text, confirmed, turn FROM lines").fetchall()
    stored = Counter(mark for role, text, *_ in lines for mark in _marks(role, text))
    stored_posts = Counter(text for role, text, *_ in lines if role == "assistant")
    confirmed = Counter(text for _, text, is_confirmed, turn in lines if turn and is_confirmed)

    posts = [post.text for place in (*scene.channels, scene.twitch) for post in place.posts]
    others = (each for each in scene.discord.channels.values() if each not in scene.channels)
    posts += [text for channel in others for text in channel.posted if PART_MARK.search(text)]  # not notices
    posted, heard = [mark for text in posts for mark in _marks("assistant", text)], scene.heard()
    replies = set(map(reply_of, [*posted, *set(heard) - scene.cut_off]))
    answered = Counter(mark for reply in replies for mark in scene.answers[reply])

    findings.figures["Messages answered; posts; clauses heard"] = (
        f"{len(answered)}; {len(posts)}; {len(heard)}"
    )
    findings.note("Answered messages not in history", answered.keys() - stored.keys() - scene.withdrawn)
    findings.note("Posts not in history", Counter(posts) - stored_posts)
    findings.note("Heard clauses not in history", set(heard) - stored.keys() - scene.cut_off)
    findings.note("Stored as posted, but never posted", confirmed - Counter(posts))
    for repeats in (Counter(posted), stored):
        findings.note("Duplicate posts or history lines", (mark for mark in repeats if repeats[mark] > 1))
    findings.note("Messages answered twice", (mark for mark in answered if answered[mark] > 1))
    findings.note("Faults in the database's structure", damage)


def tracebacks(log: str) -> list[str]:
    """All but the libraries' own reports of a fault that the soak made, from which they recover."""
    found = re.findall(r"^Traceback .*\n(?: .*\n)+.*", log, re.MULTILINE)
    return [each for each in found if not any(all(mark in each for mark in marks) for marks in _EXPECTED)]


def _marks(role: str, text: str) -> list[str]:
    return [found[0] for found in (MESSAGE_MARK if role == "user" else PART_MARK).finditer(text)]
