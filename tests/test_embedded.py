"""The embedded model, with the real starter. Every other download comes from a hub on loopback."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from operators.bridge import LoopScheduler
from operators.errors import ModelError, SettingsError
from operators.model import ChatMessage, Request
from sources.llm.embedded import EmbeddedModels
from sources.llm.slots import Slot
from sources.llm.weights import DEFAULT, DownloadError, starter_path
from tests.loopback.waiting import until
from tests.test_llm import request, running, start_error

ON_THE_HUB = "owner/repo/model.gguf"
QUESTION = request("What is the capital of France?", max_tokens=10, temperature=0)


@pytest.fixture(scope="module")
def starter():
    try:
        return starter_path()
    except DownloadError as error:
        pytest.skip(str(error))


@dataclass
class Hub:
    cache: Path
    file: Path | None = None  # served under any name; None answers 403
    stalls: bool = False
    asked: list = field(default_factory=list)

    async def serve(self, asked):
        self.asked.append(asked.path)
        if self.file is None:
            raise web.HTTPForbidden
        headers = {
            "X-Repo-Commit": "c" * 40,
            "ETag": '"abc"',
            "Content-Length": str(self.file.stat().st_size),
        }
        response = web.StreamResponse(headers=headers)
        await response.prepare(asked)
        if asked.method == "GET":
            await (asyncio.Event().wait() if self.stalls else response.write(self.file.read_bytes()))
        return response


@pytest.fixture(autouse=True)
async def hub(starter, tmp_path, monkeypatch):
    hub = Hub(tmp_path / "hub")
    app = web.Application()
    app.router.add_get("/{owner}/{repo}/resolve/main/{file}", hub.serve)
    async with TestServer(app) as server:
        monkeypatch.setenv("HF_ENDPOINT", str(server.make_url("")))
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_CACHE", str(hub.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_PROGRESS_BARS", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield hub


async def test_the_starter_answers_quietly_and_keeps_its_prefix_warm(hub, capfd):
    persona = ChatMessage("system", "You are a helpful librarian. " * 15)
    async with running(None, "starter") as rig:
        await rig.models.prepare(Request("reply", (persona, ChatMessage("user", "Hi"))))
        await rig.text(request("Say YES or NO. " * 15, "decision", max_tokens=2))
        reply = await rig.text(Request("reply", (persona, *QUESTION.messages), max_tokens=10, temperature=0))

    assert "Paris" in reply
    assert rig.events[-1].cached_tokens > 0.75 * rig.events[-1].prompt_tokens
    assert capfd.readouterr() == ("", "")
    assert not hub.asked


async def test_the_server_needs_its_key_and_ends_with_its_owner(starter):
    async with asyncio.TaskGroup() as tasks, httpx.AsyncClient(trust_env=False) as client:
        models = EmbeddedModels(LoopScheduler(tasks), starter_fallback=False)
        first = await models.endpoint(str(starter))
        stranger = await client.post(f"{first.base_url}/chat/completions", json={})
        models.keep_only([])
        second = await models.endpoint(str(starter))
        await models.aclose()

        assert stranger.status_code == 401
        assert first.api_key != second.api_key
        with pytest.raises(httpx.ConnectError):
            await client.get(second.base_url)


async def test_a_hub_model_is_downloaded_once_even_when_named_while_running(hub, starter, capfd):
    hub.file = starter
    async with running(None, "starter") as rig:
        rig.slots["reply"] = Slot(model=ON_THE_HUB)
        assert "Paris" in await rig.text(QUESTION)
    out, err = capfd.readouterr()
    assert (out, "100%" in err) == ("", True)

    hub.asked.clear()
    async with running(None, ON_THE_HUB) as rig:
        await rig.models.prepare(None)
    assert not hub.asked


async def test_an_interrupted_download_leaves_nothing_behind(hub, starter):
    hub.file, hub.stalls = starter, True
    async with running(None, ON_THE_HUB) as rig:
        preparing = rig.scheduler.spawn(rig.models.prepare(None))
        await until(lambda: list(hub.cache.rglob("*.incomplete")))
        preparing.cancel()
    assert not list(hub.cache.rglob("*.incomplete"))


async def test_the_starter_stands_in_for_a_default_that_cannot_be_had(hub, caplog):
    async with running(None, None, starter_fallback=True) as rig:
        await rig.models.prepare(None)
        assert "Paris" in await rig.text(QUESTION)
    [warning] = [record.message for record in caplog.records if record.name == "sources.llm.embedded"]
    assert DEFAULT in warning
    assert "starter" in warning
    assert len(hub.asked) == 1


@pytest.mark.parametrize(
    ("model", "starter_fallback", "kind", "advice"),
    [
        (None, False, ModelError, "LLM_MODEL=starter"),
        (ON_THE_HUB, True, ModelError, "HTTP 403"),
        ("missing.gguf", True, SettingsError, "no model file"),
        ("gpt-4o", True, SettingsError, "set LLM_BASE_URL"),
        (__file__, True, ModelError, "could not load"),
    ],
)
async def test_a_model_that_cannot_be_used_is_explained(model, starter_fallback, kind, advice, capfd):
    error = await start_error(None, model, starter_fallback=starter_fallback)
    assert isinstance(error, kind)
    assert advice in str(error)
    assert capfd.readouterr() == ("", "")
