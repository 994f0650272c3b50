"""Check an installed copy: `FAMILIAR_VENV=DIR pytest tests/installed.py`. A plain `pytest` leaves this out."""

import os
import re
from pathlib import Path

import httpx
import pytest

from tests.loopback import launch
from tests.loopback.process import REPOSITORY
from tests.loopback.stage import prompt

VENV = Path(os.environ["FAMILIAR_VENV"]).absolute()
(PACKAGES,) = VENV.glob("lib/*/site-packages")


@pytest.fixture
def familiar(offline):
    """Its processes cannot import from the checkout."""
    del offline.familiar.env["PYTHONPATH"]
    offline.familiar._launcher = [VENV / "bin/python", "-P", launch.__file__, offline.discord.url]
    return offline.familiar


@pytest.mark.parametrize("package", ["flows", "operators", "sinks", "sources"])
def test_every_file_is_shipped(package):
    def files(root):
        paths = (root / package).rglob("[!.]*")
        return {path.relative_to(root) for path in paths if path.is_file() and path.suffix != ".pyc"}

    assert files(PACKAGES) == files(REPOSITORY) >= {Path(package, "py.typed")}


async def test_the_starter_chats(familiar):
    familiar._launcher = [VENV / "bin/familiar"]
    familiar.env |= {"FAMILIAR_HOME": str(familiar.root / "new"), "FAMILIAR_ID": ""}
    done = await familiar.cli("chat", stdin="hello")
    assert (done.stdout, done.returncode) == ("Pong.\n", 0)
    assert "Wren, a starter character" in done.stderr
    assert "Traceback" not in done.stderr


async def test_it_runs_on_discord_and_serves_its_dashboard(offline, familiar):
    channel = offline.channel()
    async with familiar.running() as process, httpx.AsyncClient(trust_env=False) as browser:
        assert await offline.ask(channel) == "Hello."
        assert "raven" in prompt(offline.replies[0])

        await process.logged("/?token=")
        page = await browser.get(re.search(r"http\S+/\?token=\S+", process.stderr)[0])
        assets = re.findall(r'"(/static/[^"]+)"', page.text)
        assert {(await browser.get(page.url.join(each))).status_code for each in assets} == {200}
        assert await process.stop() == 0
    assert "Traceback" not in process.stderr


async def test_the_doctor_knows_whether_voice_is_installed(familiar):
    done = await familiar.cli("doctor")
    assert ("needs the `voice` extra" in done.stdout) == (not (PACKAGES / "davey").exists())
    assert "Traceback" not in done.stderr
