"""The dashboard and the overlay in real Chromium, driven over its DevTools socket."""

import asyncio
import json
import os
import re
import shutil
import signal
from contextlib import asynccontextmanager, suppress
from itertools import count

import aiohttp
import pytest

from tests.loopback.discord import User
from tests.loopback.waiting import PATIENCE_S, until
from tests.test_dashboard import links
from tests.test_twitch import showing

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --remote-debugging-port=0"
)
HTML = """<img src=x onerror="document.title='owned'"><script>document.title='owned'</script> quokka"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


class Page:
    def __init__(self, socket):
        self._socket, self._ids, self.events = socket, count(), []

    async def call(self, method, **params):
        await self._socket.send_json({"id": (number := next(self._ids)), "method": method, "params": params})
        while (message := await self._socket.receive_json(timeout=PATIENCE_S)).get("id") != number:
            self.events.append(message)
        return message.get("result", {})

    async def run(self, script):
        return (await self.call("Runtime.evaluate", expression=script)).get("result", {}).get("value")

    async def until(self, condition):
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                while not await self.run(f"Boolean({condition})"):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                return
        pytest.fail(f"Never true: {condition}\n{await self.run('document.body.innerText')}\n{self.errors}")

    async def shows(self, selector, text=""):
        await self.until(f"document.querySelector({selector!r})?.textContent.includes({json.dumps(text)})")

    async def click(self, selector):
        await self.shows(selector)
        await self.run(f"document.querySelector({selector!r}).click()")

    async def fill(self, selector, text):
        await self.run(f"document.querySelector({selector!r}).value = {json.dumps(text)}")

    @property
    def errors(self):
        """Exceptions, refusals by the content policy, and failed requests."""
        return [
            each
            for each in self.events
            if each.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded")
        ]


@asynccontextmanager
async def browser(folder):
    flags = [*FLAGS.split(), f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
    quiet = {"stdout": asyncio.subprocess.DEVNULL, "stderr": asyncio.subprocess.DEVNULL}
    child = await asyncio.create_subprocess_exec(
        CHROMIUM, *flags, "about:blank", start_new_session=True, **quiet
    )
    try:
        file = folder / "DevToolsActivePort"
        port = await until(lambda: file.exists() and re.match(r"(\d+)\n", file.read_text()), 60)
        async with aiohttp.ClientSession() as http:
            tab = await (await http.put(f"http://127.0.0.1:{port[1]}/json/new")).json()
            async with http.ws_connect(tab["webSocketDebuggerUrl"], max_msg_size=0) as socket:
                page = Page(socket)
                await page.call("Runtime.enable")
                await page.call("Log.enable")
                yield page
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        await child.wait()


@pytest.mark.asyncio(loop_scope="session")
async def test_an_operator_watches_approves_and_corrects(stage, process, tmp_path):
    channel, author = stage.channel(), User("Mallory")
    async with browser(tmp_path) as page:
        await page.call("Page.navigate", url=str(links(process)[0]))
        await page.shows("#link", "live")
        await page.shows("#health", "Discord")
        await page.click("#approval")
        try:
            await page.shows("#graph", "approval")
            stage.will_say("So <b>bold</b> of you.")
            stage.discord.say(channel, author, f"Aria, {HTML}")
            await page.shows("#held", "So <b>bold</b> of you.")
            assert not channel.posts
            await page.click("#held .primary")
            assert (await channel.post(1)).text == "So <b>bold</b> of you."
        finally:
            await page.click("#approval")
            await page.shows("#approval[aria-pressed=false]")
        await page.shows(".marble.chunk")
        await page.shows("#lanes", HTML)
        await page.shows(".waterfall", "model reply")
        await page.click("summary")
        await page.shows(".prompt", HTML)

        await page.shows(f"#where option[value='{channel.id}']")
        await page.fill("#where", str(channel.id))
        await page.fill("#query", "quokka")
        await page.click("#search button")
        await page.shows("#hits", HTML)
        assert await page.run("document.querySelectorAll('main img, main script, .hit p b').length") == 0
        await page.click("#hits .correct")
        await page.fill("#hits textarea", "A plain quokka")
        await page.click("#hits .primary")
        await page.shows("#hits p", "A plain quokka")
        await page.until("!document.querySelector('#turn').textContent.includes('quokka')")

        await stage.discord.command(channel, author, "/memory forget")
        await page.until("!document.body.textContent.includes('quokka')")
        assert (await page.run("document.title"), page.errors) == ("Aria · Familiar Flow", [])


async def test_the_overlay_captions_the_stream_on_a_clear_page(tmp_path):
    async with showing(tmp_path) as show, browser(tmp_path / "browser") as page:
        await show.login(show.twitch.broadcaster)
        async with show.running() as process:
            await page.call("Page.navigate", url=str(links(process)[1]))
            await page.shows("body.live")
            show.stage.will_say("Welcome, <i>all</i> of you.")
            await page.shows("#caption", await show.ask())
            assert await page.run("document.querySelector('#caption').childElementCount") == 0
            assert await page.run("getComputedStyle(document.body).backgroundColor") == "rgba(0, 0, 0, 0)"
            assert page.errors == []
