"""The settings in force now. Asking checks the files, so an edit applies to the very next message."""

from flows.config.files import Watched, files_in, read_toml
from flows.config.home import Home
from flows.config.models import ChannelFile, CharacterFile, InForce, layered
from operators.messages import Channel

_MAX_LAYERED = 4096


class Config:
    def __init__(self, home: Home) -> None:
        """Read every file once, and raise SettingsError for the first that is wrong."""
        self.home = home
        self.overrides: dict[str, ChannelFile] = {}  # a last layer, for as long as a call lasts
        self._defaults = CharacterFile()
        self._character = Watched(lambda path: read_toml(path, CharacterFile), strict=True)
        self._channels = Watched(lambda path: read_toml(path, ChannelFile), strict=True)
        self._layered: dict[Channel, tuple[object, InForce]] = {}
        for path in files_in(home.channels, ".toml"):
            self._channels.get(path)
        self._character.get(home.character_file)
        self._character.strict = self._channels.strict = False
        self.on_air = self.settings.twitch.on_air  # fixed, so that no call goes on air unannounced

    @property
    def settings(self) -> CharacterFile:
        return self._character.get(self.home.character_file) or self._defaults

    @property
    def name(self) -> str:
        return self.settings.name or self.home.default_name

    def in_force(self, channel: Channel) -> InForce:
        character, channels = self.settings, self._layers(channel)
        layers, settings = self._layered.get(channel, (None, None))
        if settings is None or layers != (character, channels):
            if len(self._layered) >= _MAX_LAYERED:
                self._layered.clear()
            settings = layered(character, *channels)
            self._layered[channel] = ((character, channels), settings)
        return settings

    def names(self, channel: Channel) -> tuple[str, ...]:
        return (self.name, *self.in_force(channel).aliases)

    def has_file(self, channel: Channel) -> bool:
        return bool(self._layers(channel))

    def is_summoned(self, channel: Channel) -> bool:
        return self.has_file(channel) and not self.in_force(channel).dismissed

    def _layers(self, channel: Channel) -> list[ChannelFile]:
        paths = (self.home.channel_file(each) for each in (channel.parent_id, channel.id) if each)
        return [layer for layer in (*map(self._channels.get, paths), self.overrides.get(channel.id)) if layer]
