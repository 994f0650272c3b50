"""The events of EventSub's notifications, as far as the familiar reads them."""

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from operators.messages import Author

ANONYMOUS_CHEERER = "ananonymouscheerer"


def author_id(user_id: str) -> str:
    return f"twitch:{user_id}"


class Deed(BaseModel):
    """Anything that a viewer does outside chat. Twitch names the same things differently in each type."""

    user_id: str | None = Field(validation_alias=AliasChoices("user_id", "from_broadcaster_user_id"))
    name: str | None = Field(validation_alias=AliasChoices("user_name", "from_broadcaster_user_name"))
    amount: int = Field(0, validation_alias=AliasChoices("bits", "viewers", "total", "cumulative_months"))
    text: str | None = Field(
        None, validation_alias=AliasChoices(AliasPath("message", "text"), "message", "user_input")
    )
    reward_id: str = Field("", validation_alias=AliasPath("reward", "id"))
    title: str = Field("", validation_alias=AliasPath("reward", "title"))
    is_anonymous: bool = False
    is_gift: bool = False

    @property
    def author(self) -> Author | None:
        if self.is_anonymous or not self.user_id:
            return None
        return Author(author_id(self.user_id), self.name or self.user_id)


class AdBreak(BaseModel):
    duration_seconds: int = Field(ge=0, le=3600)


class Removal(BaseModel):
    target_user_id: str


class Deletion(BaseModel):
    message_id: str
    target_user_id: str | None = None


class _Badge(BaseModel):
    set_id: str


class ChatMessage(BaseModel):
    message_id: str
    chatter_user_id: str
    chatter_user_login: str
    chatter_user_name: str
    text: str = Field(validation_alias=AliasPath("message", "text"))
    badges: list[_Badge] | None = None
    bits: int = Field(0, validation_alias=AliasPath("cheer", "bits"))
    parent_message_id: str | None = Field(None, validation_alias=AliasPath("reply", "parent_message_id"))
    parent_user_id: str | None = Field(None, validation_alias=AliasPath("reply", "parent_user_id"))
    channel_points_custom_reward_id: str | None = None
    source_broadcaster_user_id: str | None = None

    @property
    def author(self) -> Author:
        return Author(author_id(self.chatter_user_id), self.chatter_user_name or self.chatter_user_login)

    @property
    def is_moderator(self) -> bool:
        return self.wears("broadcaster", "moderator", "lead_moderator")

    def wears(self, *badges: str) -> bool:
        return any(badge.set_id in badges for badge in self.badges or ())
