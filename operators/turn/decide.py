"""Whether to speak when nobody asked."""

import re

import reactivex as rx
from reactivex import Observable

from operators.bridge import Operator, at_once, merge_map
from operators.context.gather import head_start
from operators.context.script import recent_script
from operators.events import Decided
from operators.model import Model, whole
from operators.ports import History
from operators.turn.turn import Turn

_VERDICT = re.compile(r"\b(yes|no)\b", re.IGNORECASE)
_SYSTEM = """\
You decide whether {name} speaks next in a group chat. You never write {name}'s lines.

Who {name} is:
{persona}

How talkative {name} is: {chattiness}"""
_UNASKED = "Nobody addressed {name}. Would {name} say something now? Answer only YES or NO."
_FOLLOW_UP = (
    "{name} has just spoken. Is the latest meant for {name}, or worth a reply? Answer only YES or NO."
)


def decide(model: Model, history: History, chattiness: str, *, overlap: bool) -> Operator[Turn, Turn]:
    """Pass on an addressed turn at once, and any other after a YES. A failed decision is a NO.

    With `overlap`, the cheap providers run meanwhile, and a NO cancels them.
    """

    def ask(turn: Turn) -> Observable[Decided]:
        name, persona = turn.character.name, turn.character.persona
        system = _SYSTEM.format(name=name, persona=persona, chattiness=chattiness)
        question = (_FOLLOW_UP if turn.reason == "follow_up" else _UNASKED).format(name=name)
        questions = recent_script(turn, history).map(lambda script: f"{script}\n\n{question}")
        answer = questions.flat_map(lambda text: whole(model(turn.request("decision", system, text))))
        verdict = answer.map(lambda text: Decided(speak=_is_yes(text)))
        return verdict.catch(lambda error, _: at_once(Decided(speak=False, error=error)))

    def weigh(turn: Turn) -> Observable[Turn]:
        if turn.address:
            return at_once(turn)
        turn.state.phase = "deciding"
        revision = history.revision
        started, running = head_start(turn) if overlap else (turn, rx.empty())

        def go_on(verdict: Decided) -> bool:
            turn.report(verdict)
            turn.state.declines += not verdict.speak
            return verdict.speak

        verdicts = ask(turn).map(go_on)
        return (
            rx.merge(running, verdicts)
            .take_while(bool)
            .map(lambda _: started if history.revision == revision else turn)
        )

    def begin_composing(turn: Turn) -> None:
        turn.state.phase = "composing"

    return lambda turns: turns.pipe(merge_map(weigh)).do_action(begin_composing)


def _is_yes(answer: str) -> bool:
    verdict = _VERDICT.search(answer)
    return verdict is not None and verdict[1].lower() == "yes"
