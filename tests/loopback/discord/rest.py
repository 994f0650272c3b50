"""The REST side: what the bot can do, with Discord's checks and error codes."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiohttp import web
from discord import ChannelType, InteractionResponseType

from tests.loopback.discord.faults import Fault, Refusal, respond
from tests.loopback.discord.gateway import Gateway
from tests.loopback.discord.limits import Limits
from tests.loopback.discord.world import Channel, Interaction, Json, Message, World, snowflake

MESSAGE_CAP = 2000
NONCE_CAP = 25
FIRST_RESPONSE_S = 3.0


@dataclass(frozen=True)
class Call:
    """One request by the bot. `action` is the name of the method that serves it."""

    action: str
    path: dict[str, str]
    body: Any
    at: float = field(default_factory=time.monotonic)


class Rest:
    def __init__(self, world: World, gateway: Gateway) -> None:
        self.files: dict[str, bytes] = {}
        self.downloaded: list[str] = []
        self.world = world
        self.gateway = gateway
        self.calls: list[Call] = []
        self.faults: dict[tuple[str, int | None], list[Fault]] = defaultdict(list)  # by action and channel
        self.limits: Limits | None = None
        self._by_nonce: dict[str, Message] = {}

    async def download(self, request: web.Request) -> web.Response:
        self.downloaded.append(path := request.match_info["path"])
        return web.Response(body=self.files[path])

    def routes(self) -> list[web.RouteDef]:
        table = [
            ("GET", "/users/@me", self.me),
            ("GET", "/oauth2/applications/@me", self.application),
            ("GET", "/applications/@me", self.application),
            ("GET", "/applications/{app}/commands", self.commands),
            ("PUT", "/applications/{app}/commands", self.sync),
            ("PUT", "/applications/{app}/guilds/{guild}/commands", self.sync),
            ("GET", "/channels/{channel}", self.channel),
            ("POST", "/channels/{channel}/typing", self.typing),
            ("POST", "/channels/{channel}/messages", self.send),
            ("GET", "/channels/{channel}/messages", self.history),
            ("GET", "/channels/{channel}/messages/{message}", self.message),
            ("PATCH", "/channels/{channel}/messages/{message}", self.edit),
            ("DELETE", "/channels/{channel}/messages/{message}", self.delete),
            ("PUT", "/channels/{channel}/messages/{message}/reactions/{emoji}/@me", self.react),
            ("POST", "/interactions/{id}/{token}/callback", self.respond),
            ("POST", "/webhooks/{app}/{token}", self.follow_up),
            ("PATCH", "/webhooks/{app}/{token}/messages/@original", self.edit_response),
        ]
        api = [web.route(verb, f"/api/v10{path}", self._serve(action)) for verb, path, action in table]
        return [*api, web.get("/cdn/{path:.*}", self.download)]

    def me(self, _: Call) -> Json:
        return self.world.bot.payload()

    def application(self, _: Call) -> Json:
        return self.world.application()

    def commands(self, _: Call) -> list[Json]:
        return self.world.commands.get(None, [])

    def sync(self, call: Call) -> list[Json]:
        scope = int(call.path["guild"]) if "guild" in call.path else None
        owned = {"application_id": call.path["app"]}
        self.world.commands[scope] = [command | owned | {"id": str(snowflake())} for command in call.body]
        return self.world.commands[scope]

    def channel(self, call: Call) -> Json:
        return self._channel(call).payload()

    def message(self, call: Call) -> Json:
        return self._message(call).payload()

    def history(self, call: Call) -> list[Json]:
        earlier = [each for each in self._channel(call).messages if each.id < int(call.path["before"])]
        return [each.payload() for each in earlier[::-1][: int(call.path["limit"])]]

    def typing(self, call: Call) -> None:
        self._writable(call).typing_at.append(time.monotonic())

    def send(self, call: Call) -> Json:
        channel, nonce = self._writable(call), call.body.get("nonce")
        if len(str(nonce)) > NONCE_CAP:
            raise Refusal(400, 50035, "Invalid Form Body")
        if call.body.get("enforce_nonce") and (first := self._by_nonce.get(str(nonce))):
            return first.payload()
        message = self._compose(channel, call.body)
        if reference := call.body.get("message_reference"):
            if not channel.permissions(self.world.bot).read_message_history:
                raise Refusal(400, 160002, "Cannot reply without permission to read message history")
            message.reply_to = channel.find(reference["message_id"])
            if not message.reply_to and reference.get("fail_if_not_exists", True):
                raise Refusal(400, 50035, "Invalid Form Body")
        self._by_nonce[str(nonce)] = message
        channel.messages.append(message)
        channel.posts.append(message)
        self.gateway.dispatch_message("MESSAGE_CREATE", message)
        return message.payload()

    def edit(self, call: Call) -> Json:
        message = self._message(call)
        edited = self._compose(message.channel, call.body)
        message.text, message.allowed_mentions = edited.text, edited.allowed_mentions
        self.gateway.dispatch_message("MESSAGE_UPDATE", message)
        return message.payload()

    def delete(self, call: Call) -> None:
        message = self._message(call)
        channel = message.channel
        channel.messages.remove(message)
        self.gateway.dispatch_in(
            channel, "messages", "MESSAGE_DELETE", channel.place() | {"id": str(message.id)}
        )

    def react(self, call: Call) -> None:
        message = self._message(call)
        self._require(message.channel, "read_message_history", "add_reactions")
        message.reactions.append((self.world.bot, call.path["emoji"]))

    def respond(self, call: Call) -> Json:
        interaction, data = self._interaction(call), call.body.get("data") or {}
        if interaction.responses:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        if call.at - interaction.at > FIRST_RESPONSE_S:
            raise Refusal(404, 10062, "Unknown interaction")
        if call.body["type"] == InteractionResponseType.deferred_channel_message.value:
            response = Message(interaction.channel, self.world.bot, "", flags=data.get("flags", 0))
        else:
            response = self._compose(interaction.channel, data)
        interaction.responses.append(response)
        return {"interaction": {"id": str(interaction.id), "response_message_id": str(response.id)}}

    def follow_up(self, call: Call) -> Json:
        """The first follow-up to a deferral fills it in, and is as ephemeral as the deferral was."""
        interaction = self._acknowledged(call)
        if not interaction.responses[0].text:
            return self.edit_response(call)
        interaction.responses.append(self._compose(interaction.channel, call.body))
        return interaction.responses[-1].payload()

    def edit_response(self, call: Call) -> Json:
        original = self._acknowledged(call).responses[0]
        original.text = self._compose(original.channel, call.body).text
        return original.payload()

    def _serve(self, action: Callable[[Call], Any]) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def serve(request: web.Request) -> web.Response:
            body = await request.json() if request.can_read_body else None
            call = Call(action.__name__, {**request.query, **request.match_info}, body)
            self.calls.append(call)
            answer = partial(self._answer, action, call, request.headers.get("Authorization"))
            answer = partial(self.limits.apply, call, answer) if self.limits else answer
            channel_id = int(call.path["channel"]) if "channel" in call.path else None
            faults = self.faults[call.action, channel_id]
            return await faults.pop(0).strike(request, answer) if faults else answer()

        return serve

    def _answer(self, action: Callable[[Call], Any], call: Call, authorization: str | None) -> web.Response:
        try:
            if "token" not in call.path and authorization != f"Bot {self.world.token}":
                raise Refusal(401, 0, "401: Unauthorized")
            return respond(action(call))
        except Refusal as refusal:
            return refusal.response

    def _compose(self, channel: Channel, body: Json) -> Message:
        text = body.get("content") or ""
        if not text.strip():
            raise Refusal(400, 50006, "Cannot send an empty message")
        if len(text) > MESSAGE_CAP:
            raise Refusal(400, 50035, "Invalid Form Body")
        given = {key: body[key] for key in ("allowed_mentions", "nonce", "flags") if key in body}
        return Message(channel, self.world.bot, text.strip(), **given)

    def _channel(self, call: Call) -> Channel:
        if not (channel := self.world.channels.get(int(call.path["channel"]))):
            raise Refusal(404, 10003, "Unknown Channel")
        if not channel.admits(self.world.bot):
            raise Refusal(403, 50001, "Missing Access")
        return channel

    def _writable(self, call: Call) -> Channel:
        channel = self._channel(call)
        if channel.type is ChannelType.forum:
            raise Refusal(400, 40058, "Cannot send a message in a forum channel")
        self._require(channel, "send_messages_in_threads" if channel.parent else "send_messages")
        return channel

    def _require(self, channel: Channel, *permissions: str) -> None:
        if not all(getattr(channel.permissions(self.world.bot), name) for name in permissions):
            raise Refusal(403, 50013, "Missing Permissions")

    def _message(self, call: Call) -> Message:
        if not (message := self._channel(call).find(call.path["message"])):
            raise Refusal(404, 10008, "Unknown Message")
        return message

    def _interaction(self, call: Call) -> Interaction:
        return self.world.interactions[int(call.path["token"])]

    def _acknowledged(self, call: Call) -> Interaction:
        if not (interaction := self._interaction(call)).responses:
            raise Refusal(404, 10015, "Unknown Webhook")
        return interaction
