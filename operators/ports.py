"""What stages need from the outside world. Sources and sinks supply it, and flows pass it in."""

from typing import Protocol, runtime_checkable

from reactivex import Observable

from operators.events import Landed, Report
from operators.messages import Channel, Message, Transcript
from operators.turn.turn import Turn


class History(Protocol):
    @property
    def revision(self) -> int:
        """Changes when anything is edited, deleted or made private."""

    async def recent(self, up_to: Message, limit: int) -> Transcript:
        """The last lines of a message's channel in its present scene, ending with that message."""


class Platform(Protocol):
    """A place where the familiar can post."""

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        """Return the new message's id. DeliveryError means it did not land; any other error, that it may have."""

    async def show_typing(self, channel: Channel) -> None: ...

    async def react(self, message: Message, emoji: str) -> None: ...


@runtime_checkable
class Editor(Protocol):
    """A platform whose posts can be changed. Errors mean what they do for a send."""

    async def edit_post(self, channel: Channel, message_id: str, text: str) -> None: ...

    async def delete_post(self, channel: Channel, message_id: str) -> None:
        """A message that is gone already is no error."""


class Outbox(Protocol):
    def send(self, turn: Turn, text: str, reply_to: str | None) -> Observable[Landed]:
        """Subscribing commits: the chunk is sent, recorded and settled even if the turn is then cancelled."""

    def show_typing(self, turn: Turn) -> None: ...

    def announce(self, channel: Channel, text: str, report: Report) -> None:
        """Post words that are not the character's, and so stay out of history."""

    def react(self, turn: Turn, message: Message, emoji: str) -> None: ...


class EditingOutbox(Outbox, Protocol):
    """Subscribing to an edit or a removal commits it, like a send."""

    @property
    def can_edit(self) -> bool: ...

    def edit(self, turn: Turn, shown: Landed, text: str) -> Observable[Landed]: ...

    def remove(self, turn: Turn, shown: Landed) -> Observable[Landed]: ...
