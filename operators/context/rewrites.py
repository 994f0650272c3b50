"""The two built-in processors. Each costs a model call, so both are off unless `[flow]` names them."""

import reactivex as rx
from reactivex import Observable

from operators.context.script import defuse, recent_script
from operators.errors import LimitError, PreProcessorError
from operators.model import Model, whole
from operators.ports import History
from operators.text.clean import clean
from operators.turn.turn import Section, Turn

_THINK = """\
You are {name}.

{persona}

Read the chat, and think it through in three short steps: what is going on, how you feel about it, \
and what you want to say. Write only these thoughts, not a reply."""
_REWRITE = """\
You edit the lines of a character, {name}.

{persona}

Rewrite the draft in {name}'s own voice. Keep its meaning, language, length and paragraphs. \
Write only the rewritten text."""


def stepped_thinking(model: Model, history: History, turn: Turn) -> Observable[Turn]:
    """Let the `thinking` slot think first, and put its thoughts in the prompt. They are never stored."""
    system = _THINK.format(name=turn.character.name, persona=turn.character.persona)
    return (
        recent_script(turn, history)
        .flat_map(lambda script: whole(model(turn.request("thinking", system, script))))
        .map(lambda thoughts: turn.adding(Section("thinking", f"Your thoughts:\n{thoughts.strip()}", 70)))
        .catch(
            lambda error, _: rx.throw(
                error if isinstance(error, LimitError) else PreProcessorError(str(error))
            )
        )
    )


def style_rewrite(model: Model, turn: Turn, draft: str) -> Observable[str]:
    """Have the `style` slot put the draft in the character's voice. An empty answer leaves the draft."""
    system = _REWRITE.format(name=turn.character.name, persona=turn.character.persona)
    rewritten = model(turn.request("style", system, defuse(draft))).pipe(clean(turn.character.names, ()))
    return whole(rewritten).map(lambda text: text.strip() or draft)
