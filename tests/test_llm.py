import asyncio
import json
from base64 import b64encode
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from operators.bridge import LoopScheduler
from operators.errors import FamiliarError, ModelError, SettingsError
from operators.model import ChatMessage, Request, Truncated, whole
from sources.llm.connections import Connections
from sources.llm.line import MAX_WAITING
from sources.llm.models import Models
from sources.llm.slots import Slot
from tests.loopback.model import Answer, ModelServer
from tests.loopback.waiting import until

KEY = "sk-main-secret"
VARIABLES = {"OTHER_KEY": "sk-other-secret", "LLM_API_KEY": KEY, "DISCORD_TOKEN": "discord-secret"}


def request(text="Hi", slot="reply", **options):
    return Request(slot, (ChatMessage("user", text),), **options)


@dataclass
class Rig:
    models: Models
    scheduler: LoopScheduler
    slots: dict
    events: list

    async def pieces(self, asked=None):
        return await self.scheduler.last(self.models(asked or request()).to_list())

    async def text(self, asked=None):
        return "".join(piece for piece in await self.pieces(asked) if piece != Truncated())

    async def error(self):
        with pytest.raises(ModelError) as raised:
            await self.pieces()
        return raised.value


@asynccontextmanager
async def running(base_url, model="main", *, api_key=KEY, starter_fallback=False, **slots):
    events = []
    async with asyncio.TaskGroup() as tasks:
        scheduler = LoopScheduler(tasks)
        async with Models(
            base_url=base_url,
            model=model,
            api_key=api_key,
            slots=lambda: slots,
            secret=VARIABLES.get,
            scheduler=scheduler,
            report=events.append,
            starter_fallback=starter_fallback,
        ) as models:
            yield Rig(models, scheduler, slots, events)


async def start_error(*args, **options):
    async with running(*args, **options) as rig:
        with pytest.raises(FamiliarError) as raised:
            await rig.models.prepare(None)
    return raised.value


def stream(*events):
    return Answer(body="".join(f"data: {json.dumps(event)}\n\n" for event in events))


@pytest.fixture
async def server():
    async with ModelServer() as server:
        yield server


async def test_an_answer_streams_and_is_reported(server):
    server.script = lambda _: Answer("Hi \u2028é there", reasoning="a plan")
    async with running(server.url) as rig:
        await rig.models.prepare(request())
        assert await rig.text(request("12345678", channel_id="c", turn_id="t")) == "Hi \u2028é there"

    [call], [event] = server.calls, rig.events
    assert call.messages == [{"role": "user", "content": "12345678"}]
    assert call.headers["Authorization"] == f"Bearer {KEY}"
    assert (event.channel_id, event.turn_id, event.model, event.status) == ("c", "t", "main", "ok")
    assert (event.prompt_tokens, event.completion_tokens) == (2, 5)
    assert 0 < event.first_token_s <= event.duration_s


async def test_one_connection_serves_call_after_call_and_no_proxy_is_used_for_loopback(server, monkeypatch):
    async with ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        async with running(server.url) as rig:
            for _ in range(5):
                await rig.text()
    assert len({call.client_port for call in server.calls}) == 1
    assert not proxy.calls


async def test_slots_are_read_at_each_call_and_win_over_the_request(server):
    async with running(server.url) as rig:
        await rig.text(request(max_tokens=5, temperature=0))
        rig.slots["reply"] = Slot(
            model="big", max_tokens=9, temperature=1, extra_body={"k": 1, "stream": False}
        )
        await rig.text(request(max_tokens=5, temperature=0))

    keys = ("model", "max_tokens", "temperature", "k", "stream")
    sent = [[call.body.get(key) for key in keys] for call in server.calls]
    assert sent == [["main", 5, 0, None, True], ["big", 9, 1, 1, True]]


async def test_each_key_goes_only_to_its_own_server(server):
    async with ModelServer() as other:
        slots = {
            "reply": Slot(base_url=server.url + "/"),
            "decision": Slot(base_url=other.url),
            "style": Slot(base_url=other.url, api_key_env="OTHER_KEY"),
        }
        async with running(server.url, **slots) as rig:
            for name in slots:
                await rig.text(request(slot=name))
    keys = [call.headers.get("Authorization") for call in server.calls + other.calls]
    assert keys == [f"Bearer {KEY}", None, "Bearer sk-other-secret"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"model": None}, "Set LLM_MODEL"),
        ({"api_key": "sk-\nsecret"}, "Copy it again"),
        ({"style": Slot(api_key_env="UNSET")}, "UNSET, which is not set"),
        ({"style": Slot(api_key_env="sk-pasted-secret")}, "is not set"),
        ({"style": Slot(api_key_env="discord_token")}, "another server"),
        ({"style": Slot(base_url="http://127.0.0.1/other", api_key_env="LLM_API_KEY")}, "another server"),
        ({"style": Slot(base_url="localhost:11434")}, "base_url in [llm.style]"),
        ({"style": Slot(base_url="http://me:secret@localhost:port/v1")}, "not a server's address"),
        ({"style": Slot(base_url="http://localhost:99999/v1")}, "not a server's address"),
        ({"style": Slot(base_url="http://localhost/v1?key=secret")}, "not a server's address"),
    ],
)
async def test_wrong_settings_are_explained_at_the_start(server, options, advice):
    error = await start_error(server.url, **options)
    assert isinstance(error, SettingsError)
    assert advice in str(error)
    assert "secret" not in str(error)


async def test_settings_that_break_later_fail_only_the_call(server):
    async with running(server.url) as rig:
        rig.slots["reply"] = Slot(api_key_env="UNSET")
        assert "UNSET" in str(await rig.error())
    assert [event.status for event in rig.events] == ["error"]


@pytest.mark.parametrize("api_key", [KEY, None])
async def test_secrets_reach_neither_errors_nor_logs(server, caplog, api_key):
    caplog.set_level("DEBUG")
    server.script = lambda call: Answer(status=401, body=f"Bad {call.headers['Authorization']} url-secret")
    async with running(server.url.replace("//", "//me:url-secret@"), api_key=api_key) as rig:
        said = str(await rig.error()) + caplog.text

    basic = b64encode(b"me:url-secret").decode()
    assert server.calls[0].headers["Authorization"] == (f"Bearer {KEY}" if api_key else f"Basic {basic}")
    assert "LLM_API_KEY" in said
    assert not any(secret in said for secret in (KEY, "url-secret", basic))


@pytest.mark.parametrize(
    ("answer", "transient", "words"),
    [
        (Answer(status=429), True, "429"),
        (Answer(status=503, body="<html>" + "busy " * 99_999), True, "busy"),
        (Answer(status=402), False, "out of credit"),
        (Answer(status=429, body={"error": {"code": "insufficient_quota"}}), False, "out of credit"),
        (Answer(status=400, body=[{"error": {"message": "In a list"}}]), False, "(In a list)"),
        (Answer(status=400, body={"error": {"code": "context_length_exceeded"}}), False, "larger context"),
        (Answer(status=404, body={"error": "No such model"}), False, "(No such model)"),
        (Answer(status=307, headers={"Location": "/elsewhere"}), False, "/v1"),
        (Answer(body="<html>", headers={"Content-Type": "text/html"}), False, "/v1"),
        (Answer(body={"error": {"message": "Busy", "code": 429}}), True, "Busy"),
        (Answer("Hello there", error_after=1), True, "The provider failed"),
        (Answer("Hello there", error_after=1, error={"code": "402"}), False, "out of credit"),
        (Answer("Hello there", cut_after=1), True, "connection"),
        (Answer("Hello there", finish_reason=None), True, "before the answer's end"),
        (Answer("Hello there", finish_reason="error"), True, "middle"),
        (Answer("Hello there", finish_reason="content_filter"), False, "refused"),
        (Answer(reasoning="a plan", finish_reason="length"), False, "Raise max_tokens"),
        (Answer("The user wants", finish_reason="length"), False, "Raise max_tokens"),
        (Answer(body="data: {broken\n\n"), True, "makes no sense"),
        (stream({"choices": [{"delta": {"content": 7}}]}), True, "makes no sense"),
        (stream(*[{"choices": [{"delta": {"content": "x" * 99_999}}]}] * 3), False, "far past"),
        (Answer(body=(b":" * 2**19 + b"\n") * 65), False, "32 MiB"),
    ],
)
async def test_a_failure_says_why_and_whether_to_try_again(server, answer, transient, words):
    server.script = lambda _: answer
    async with running(server.url) as rig:
        error = await rig.error()
        server.script = lambda _: "Back"
        assert await rig.text() == "Back"

    assert error.transient is transient
    assert words in str(error)
    assert len(str(error)) < 500
    assert [event.status for event in rig.events] == ["error", "ok"]
    assert len(server.calls) == 2


async def test_a_server_that_is_down_is_worth_another_try():
    async with ModelServer() as gone:
        pass
    async with running(gone.url) as rig:
        error = await rig.error()
    assert error.transient
    assert "Is the server running?" in str(error)


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"Retry-After": "2.5"}, 2.5),
        ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": format_datetime(datetime.now(UTC) + timedelta(days=9))}, 9 * 86400),
        ({"Retry-After": "Sun Nov  6 08:49:37 1994"}, 0),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "soon"}, None),
    ],
)
async def test_retry_after_is_read_in_every_form(server, headers, wait_s):
    server.script = lambda _: Answer(status=429, headers=headers)
    async with running(server.url) as rig:
        assert (await rig.error()).retry_after_s == (wait_s and pytest.approx(wait_s, rel=0.01))


@pytest.mark.parametrize("tokens", [0, 1])
async def test_keep_alive_comments_do_not_hide_a_stall(server, tokens):
    server.script = lambda _: Answer("Hello there", stall_after=tokens, keep_alive_s=0.01)
    async with running(server.url, reply=Slot(timeout_s=0.1)) as rig:
        assert "no token for 0.1 s" in str(await rig.error())


async def test_a_finished_answer_stands_whatever_follows_it(server):
    server.script = lambda _: stream({"choices": [{"delta": {"content": "Okay"}, "finish_reason": "eos"}]})
    async with running(server.url) as rig:
        assert await rig.text() == "Okay"


async def test_parameters_that_a_model_rejects_are_learned(server):
    def reasoning_model(call):
        if "max_tokens" in call.body:
            return Answer(
                status=400, body="Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."
            )
        if "temperature" in call.body:
            return Answer(status=400, body="Unsupported value: 'temperature' does not support 0.5.")
        return "Done"

    server.script = reasoning_model
    async with running(server.url, reply=Slot(temperature=0.5, max_tokens=7)) as rig:
        for error in [await rig.error(), await rig.error()]:
            assert (error.transient, error.retry_after_s) == (True, 0)
        assert await rig.text() == "Done"
    assert server.calls[-1].body["max_completion_tokens"] == 7


async def test_a_model_seen_to_reason_unmarked_is_held_until_it_stops_doing_so(server):
    async def shows_before_the_end(slot="reply"):
        server.script, seen = lambda _: Answer("Hi there", error_after=1), []
        with pytest.raises(ModelError):
            await rig.scheduler.last(rig.models(request(slot=slot)).do_action(seen.append))
        return bool(seen)

    async with running(server.url, style=Slot(model="other", unmarked_reasoning=True)) as rig:
        assert await shows_before_the_end()
        assert not await shows_before_the_end("style")
        server.script = lambda _: "Plan</think>Hi"
        assert await rig.scheduler.last(whole(rig.models(request()))) == "Hi"
        for _ in range(10):
            assert not await shows_before_the_end()
            server.script = lambda _: "Hi there"
            await rig.text()
        assert await shows_before_the_end()


async def test_silent_truncation_is_warned_of_once(server, caplog):
    long = request("word " * 6000)
    async with running(server.url) as rig:
        await rig.text(long)
        assert not caplog.text
        server.script = lambda _: Answer("Hi", prompt_tokens=4000)
        await rig.text(long)
        await rig.text(long)
    assert caplog.text.count("OLLAMA_CONTEXT_LENGTH") == 1


@pytest.mark.parametrize("tokens", [0, 1])
async def test_disposal_closes_the_request(server, tokens):
    server.script = lambda _: Answer("Hello there", stall_after=tokens)
    seen = []
    async with running(server.url) as rig:
        with rig.models(request()).subscribe(seen.append, scheduler=rig.scheduler):
            await until(lambda: server.calls and len(seen) == tokens)
        await until(lambda: server.calls[0].closed_early)
    assert [event.status for event in rig.events] == ["cancelled"]


@pytest.mark.parametrize("answer", [Answer("Hi"), Answer("Hi", stall_after=0)])
async def test_cancelling_at_any_tick_leaks_no_connection_and_no_task(server, answer):
    server.script = lambda _: answer
    connections = Connections()

    async def call():
        async with connections.post(
            f"{server.url}/chat/completions", {}, b'{"model":"m","messages":[]}'
        ) as got:
            return await got.aread()

    async with asyncio.timeout(30):
        for ticks in range(80):
            task = asyncio.create_task(call())
            for _ in range(ticks):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() or task.result()
        await until(lambda: all(call.ended for call in server.calls))
        assert server.calls
        server.script = lambda _: "Back"
        assert b"Back" in await call()
    await connections.aclose()


async def test_a_server_that_is_not_local_is_reached_through_the_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1").replace("//", "//me:proxy-secret@"))
    monkeypatch.setenv("no_proxy", "unproxied.invalid")
    async with running("http://model.invalid/v1") as rig:
        assert await rig.text() == "Hello."
        monkeypatch.setenv("http_proxy", "socks5://me:proxy-secret@127.0.0.1")
        said = str(await rig.error())
    assert server.calls[0].headers["Host"] == "model.invalid"
    assert "HTTP_PROXY" in said
    assert "proxy-secret" not in said


async def test_with_one_place_a_reply_cuts_background_work_short_and_overtakes_a_decision(server):
    answers = [Answer("Half a summary", stall_after=1)]
    server.script = lambda call: answers.pop() if answers else call.messages[0]["content"]
    async with running(server.url, style=Slot(concurrency=1)) as rig:

        def ask(slot, **ids):
            return asyncio.create_task(rig.scheduler.last(whole(rig.models(request(slot, slot, **ids)))))

        summary = ask("summary")
        await until(lambda: server.calls)
        others = [ask(slot, turn_id="t") for slot in ("style", "decision", "reply")]
        assert await asyncio.gather(summary, *others) == ["summary", "style", "decision", "reply"]

    asked = [call.messages[0]["content"] for call in server.calls]
    assert asked == ["summary", "style", "reply", "decision", "summary"]
    assert server.calls[0].closed_early


async def test_the_line_is_bounded_in_length_and_in_time_and_frees_every_place(server):
    server.script = lambda _: Answer(stall_after=0)
    async with running(server.url, reply=Slot(concurrency=1)) as rig:
        held = [rig.models(request()).subscribe(scheduler=rig.scheduler)]
        await until(lambda: server.calls)
        rig.slots["reply"] = Slot(concurrency=1, timeout_s=0.01)
        assert "busy with other calls" in str(await rig.error())
        rig.slots["reply"] = Slot(concurrency=1)
        held += [rig.models(request()).subscribe(scheduler=rig.scheduler) for _ in range(MAX_WAITING)]
        assert "Too many" in str(await rig.error())
        for subscription in held:
            subscription.dispose()
        await until(lambda: server.calls[0].closed_early)
        server.script = lambda _: "Back"
        assert await rig.text() == "Back"
    assert len(server.calls) == 2


async def test_over_a_hundred_streams_can_be_open_at_once(server):
    server.script = lambda _: Answer(stall_after=0)
    async with running(server.url) as rig:
        subscriptions = [rig.models(request()).subscribe(scheduler=rig.scheduler) for _ in range(110)]
        await until(lambda: len(server.calls) == 110)
        for subscription in subscriptions:
            subscription.dispose()
        await until(lambda: all(call.closed_early for call in server.calls))
    assert [event.status for event in rig.events] == ["cancelled"] * 110
