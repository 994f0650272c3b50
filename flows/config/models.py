"""The shape of `character.toml` and of a channel's file, and how they layer."""

from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from operators.context.modes import Mode
from operators.cost.settings import CostSettings
from operators.room.admission import AccessSettings
from operators.settings import AnyCase, Settings
from operators.turn.hold import Patience
from operators.turn.pace import TypingSimulation
from operators.turn.trigger import Interjection
from operators.twitch.settings import TwitchSettings
from operators.voice.floor import TurnTaking
from sources.llm.slots import Slot
from sources.voice.hearing.settings import HearingSettings
from sources.voice.speaking.settings import SpeakingSettings

SlotName = Literal["reply", "decision", "summary", "memory", "search", "thinking", "style"]
Composed = AfterValidator(lambda text: normalize("NFC", text))  # as people type accents
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), Composed]
UserId = Annotated[str, BeforeValidator(str), StringConstraints(pattern=r"^\d+$")]


class Limits(Patience):
    prompt_tokens: int = Field(7000, ge=500, le=1_000_000)
    lore_tokens: int = Field(1500, ge=0)
    recall_tokens: int = Field(300, ge=0)


class Memory(Settings):
    links: tuple[tuple[Annotated[str, BeforeValidator(str)], ...], ...] = ()  # ids of channels or servers
    embeddings: bool = True
    summaries: bool = True
    writer: bool = True
    write_after_turns: int = Field(50, ge=1)
    write_after_idle_s: float = Field(1800, ge=0, le=10**8)
    deep_search: bool = False


class VoiceSettings(TurnTaking, HearingSettings, SpeakingSettings):
    pass


class ProviderEntry(Settings):
    use: str
    deadline_s: float | None = Field(None, gt=0)
    cheap: bool = False


_BY_NAME = BeforeValidator(lambda entry: {"use": entry} if isinstance(entry, str) else entry)


class Flow(Settings):
    providers: tuple[Annotated[ProviderEntry, _BY_NAME], ...] = ()
    pre_processors: tuple[str, ...] = ()
    post_processors: tuple[str, ...] = ()
    transforms: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    sinks: tuple[str, ...] = ()


class Dashboard(Settings):
    enabled: bool = True
    port: int = Field(8420, ge=0, le=65_535)


class Shared(Settings):
    """Set for all channels in `character.toml`, or for one in its own file."""

    aliases: tuple[Name, ...] = ()
    chattiness: str = (
        "Joins in when there is something worth adding, and leaves other people's exchanges alone."
    )
    interjection: Annotated[Interjection, AnyCase] = "average"
    text_lull_timeout: float = Field(10, ge=0, le=86_400)
    deadline_s: float = Field(2, gt=0, le=600)
    narrator: bool = False  # may write other people's lines
    typing_simulation: TypingSimulation = Field(default_factory=TypingSimulation)
    live_edits: bool = False  # with typing simulation off, edit the message as the text streams
    access: AccessSettings = Field(default_factory=AccessSettings)
    limits: Limits = Field(default_factory=Limits)
    flow: Flow = Field(default_factory=Flow)


class CharacterFile(Shared):
    name: Name | None = None
    default_mode: Annotated[Mode, AnyCase] = "text_conversation_rp"
    operators: tuple[UserId, ...] = ()
    open_dms: bool = False
    memory: Memory = Field(default_factory=Memory)
    voice: VoiceSettings = Field(default_factory=VoiceSettings)
    twitch: TwitchSettings = Field(default_factory=TwitchSettings)
    cost: CostSettings = Field(default_factory=CostSettings)
    dashboard: Dashboard = Field(default_factory=Dashboard)
    llm: dict[SlotName, Slot] = Field(default_factory=dict)


class ChannelFile(Shared):
    mode: Annotated[Mode, AnyCase] = "text_conversation_rp"
    backdrop: str = ""
    dismissed: bool = False
    paused: bool = False


class InForce(ChannelFile, CharacterFile):
    """Every setting that holds in one channel."""

    @property
    def ignores_asides(self) -> bool:
        return self.mode in ("text_conversation_rp", "full_rp")


def layered(character: CharacterFile, *channels: ChannelFile) -> InForce:
    """The mode's defaults, then each layer, which overrides only the keys that it sets."""
    merged: dict[str, Any] = {"mode": character.default_mode}
    for layer in (character, *channels):
        for key, value in layer.model_dump(exclude_unset=True).items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    merged.setdefault("typing_simulation", {}).setdefault("enabled", merged["mode"] == "text_conversation_rp")
    return InForce.model_validate(merged)
