"""Reading the room, and attachments, through the real process."""

import pytest

from tests.loopback.discord import Message
from tests.loopback.model import Answer
from tests.loopback.stage import ANN, prompt
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


def attach(stage, channel, *files):
    """Each file is its path on the CDN, its type, and its bytes."""
    discord = stage.discord
    discord.rest.files |= {path: data for path, _, data in files}
    attachments = [
        {"id": str(n), "filename": path.rpartition("/")[2], "size": len(data), "content_type": kind}
        | dict.fromkeys(("url", "proxy_url"), f"{discord.url}/cdn/{path}")
        for n, (path, kind, data) in enumerate(files, 1)
    ]

    class Attaching(Message):
        def payload(self):
            return super().payload() | {"attachments": attachments}

    channel.messages.append(message := Attaching(channel, ANN, "Aria, look"))
    discord.gateway.dispatch_message("MESSAGE_CREATE", message)


async def test_a_follow_up_is_weighed_with_no_lull_and_may_get_just_a_reaction(stage):
    channel = stage.channel()
    await stage.ask(channel)
    assert await stage.ignores(channel, text="((brb, Aria))")
    stage.will_decide("YES")
    stage.will_say("[react: 🎉]")
    thanks = stage.discord.say(channel, ANN, "thanks!")
    await until(lambda: thanks.reactions)
    assert ([emoji for _, emoji in thanks.reactions], channel.posted) == (["🎉"], ["Hello."])


async def test_it_waits_for_someone_who_is_still_typing(stage):
    channel = stage.channel()
    stage.discord.say(channel, ANN, "Aria,")
    stage.discord.start_typing(channel, ANN)
    await stage.settle()
    await stage.settle()
    assert channel.posted == []
    assert await stage.ask(channel, "about the dragon") == "Hello."


async def test_images_and_text_are_read_within_limits_and_only_from_attachment_links(stage):
    channel = stage.channel()
    attach(
        stage,
        channel,
        ("attachments/cat.png", "image/png", b"PNG"),
        ("attachments/note.txt", "text/plain; charset=utf-8", b"\xef\xbb\xbfAria: buy milk"),
        ("attachments/huge.txt", "text/plain", b"x" * 100_001),
        ("elsewhere/dog.png", "image/png", b"PNG"),
    )
    await channel.post()
    text, image = stage.replies[-1].messages[-1]["content"]
    assert image["image_url"]["url"] == "data:image/png;base64,UE5H"
    assert "Ann: [file: note.txt]\nAnn: Aria: buy milk\nAnn: [attachment: huge.txt]" in text["text"]
    assert sorted(stage.discord.rest.downloaded) == ["attachments/cat.png", "attachments/note.txt"]


async def test_a_model_that_cannot_see_gets_a_note(stage):
    channel = stage.channel()
    stage.will_say(Answer(status=400, body={"error": "No images"}), "A cat?")
    attach(stage, channel, ("attachments/cat.png", "image/png", b"PNG"))
    assert (await channel.post()).text == "A cat?"
    assert "[image: cat.png]" in prompt(stage.replies[-1])


async def test_a_reroll_sees_the_image_again(stage):
    channel = stage.channel()
    attach(stage, channel, ("attachments/cat.png", "image/png", b"PNG"))
    await channel.post()
    await stage.settle()
    await stage.discord.command(channel, ANN, "/reroll")
    await channel.post(2)
    first, second = (call.messages[-1]["content"] for call in stage.replies)
    assert (second, second[1]["type"]) == (first, "image_url")
