"""Write recalled things for a model."""

import json
from collections.abc import Collection, Iterable

from operators.context.script import clip, defuse
from operators.memory.recall import Hit, Memories
from operators.model import estimate_tokens

HIT_TOKENS = 100


def remembered(groups: Iterable[Memories], held: Collection[tuple[str | None, str]]) -> str:
    """The best hits of each group within its budget, without those that are `held`, by channel and id."""
    seen = set(held)
    rows = []
    for group in groups:
        room = group.tokens * group.share
        for hit in group.hits:
            if (hit.channel_id, hit.id) not in seen:
                if room < estimate_tokens(row := cite(hit)) and room < group.tokens * group.share:
                    break  # the best hit is taken whatever its size
                room -= estimate_tokens(row)
                seen.add((hit.channel_id, hit.id))
                rows.append(row)
    return "\n".join(["You remember:", *rows]) if rows else ""


def cite(hit: Hit) -> str:
    """One line, with people's words and names in quotation marks that they cannot close."""
    text = _quoted(clip(hit.text, HIT_TOKENS * (2 if hit.kind == "note" else 1)))
    when = f"{hit.time:%Y-%m-%d}, " if hit.time and hit.kind != "note" else ""
    who = _quoted((hit.author or "")[:80])
    source = {"turn": f"{who} said", "fact": f"about {who}", "note": "a note"}[hit.kind]
    return f"- {when}{source}: {text}"


def _quoted(text: str) -> str:
    return json.dumps(defuse(" ".join(text.split())), ensure_ascii=False)
