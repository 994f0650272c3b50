"""The access lists in a call, through the real process."""

from tests.loopback.discord.speaker import RATE
from tests.loopback.discord.voice import VoiceServer
from tests.loopback.speech import SpeechServer
from tests.loopback.stage import ANN, BOB
from tests.loopback.transcription import TranscriptionServer
from tests.loopback.waiting import until
from tests.test_discord_voice import use
from tests.voices import spoken


async def test_someone_with_a_blocked_role_is_not_heard(offline, tmp_path):
    stage, discord, question = offline, offline.discord, spoken("How is the weather today?", RATE)
    async with (
        VoiceServer(discord, tmp_path) as voice,
        SpeechServer() as speech,
        TranscriptionServer("Aria, how is the weather?") as ears,
    ):
        lounge, muted = voice.add_call(), discord.add_role(discord.guild, "Muted", [BOB])
        stage.familiar.summon(lounge.channel)
        stage.familiar.env["LOOPBACK_CERTIFICATE"] = voice.certificate
        engines = {"synthesiser": "openai", "transcriber": "openai"}
        stage.configure(
            access={"blocked_roles": [muted.id]},
            voice=engines | {"synthesiser_url": speech.url, "transcriber_url": ears.url},
        )
        ann, bob = await lounge.join(ANN), await lounge.join(BOB)
        async with stage.familiar.running():
            assert "has joined" in await use(stage, lounge, ANN, "/voice join")
            await lounge.connection()
            await bob.say(question)
            await ann.say(question)
            await until(lambda: ann.utterances)
    assert [call.messages[-1]["content"] for call in stage.replies] == ["Ann: Aria, how is the weather?"]
