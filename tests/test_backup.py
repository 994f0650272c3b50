"""`familiar backup` and `familiar restore`, through the real process."""

import shutil
import sqlite3
import stat
from contextlib import closing
from zipfile import ZipFile

from tests.loopback.model import Answer
from tests.loopback.process import PERSONA
from tests.loopback.stage import ANN, prompt
from tests.loopback.waiting import until


async def test_a_backup_taken_in_mid_reply_restores_to_a_familiar_that_carries_on(offline):
    familiar, channel = offline.familiar, offline.channel()
    familiar.write("memory/places/café.md", "The cellar's password is marmalade.")
    for name in ("twitch-broadcaster.json", ".env"):
        familiar.write(name, "hunter2")
    offline.will_say("Noted.", Answer(stall_after=0), "Still here.")
    async with familiar.running() as process:
        await offline.ask(channel, "Aria, my cat is called Biscuit.")
        offline.discord.say(channel, ANN, "Aria, and my dog is Rex.")
        await until(lambda: len(offline.replies) == 2)
        assert (familiar.folder / "familiar.db-wal").stat().st_size  # so copying the file would lose turns
        made = await familiar.cli("backup")
        assert await offline.ask(channel, "Aria, this comes too late.") == "Still here."
        assert await process.stop() == 0

    archive = familiar.root / made.stdout.strip()
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    with ZipFile(archive) as opened:
        outermost = {name.split("/")[1] for name in opened.namelist()}
    assert outermost == {"", "channels", "character.toml", "familiar.db", "memory"}

    assert "exists already" in (await familiar.cli("restore", archive)).stderr
    shutil.rmtree(familiar.folder.parent)
    assert (await familiar.cli("restore", archive)).returncode == 0
    assert not any(path.stat().st_mode & 0o077 for path in familiar.folder.parent.rglob("*"))
    with closing(sqlite3.connect(familiar.folder / "familiar.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    turns = [turn["text"] for turn in await familiar.history(channel)]
    assert turns == ["Aria, my cat is called Biscuit.", "Noted.", "Aria, and my dog is Rex."]

    async with familiar.running():
        assert await offline.ask(channel, "Aria, what is the cellar's password?") == "Still here."
    assert all(part in prompt(offline.replies[-1]) for part in (PERSONA, "Biscuit", "marmalade"))


async def test_a_backup_follows_links_and_a_refused_or_failed_one_changes_nothing(offline):
    familiar = offline.familiar
    (vault := familiar.root / "vault").mkdir()
    (vault / "book.toml").write_text("scan_depth = 1")
    (vault / "twitch-emotes.json").write_text('{"entries": []}')
    (vault / ".env").write_text("hunter2")
    (vault / "loop").symlink_to(familiar.folder)
    (familiar.folder / "lore").symlink_to(vault)
    (shelf := familiar.root / "shelf").mkdir()
    await familiar.cli("backup", shelf / "a.zip")
    with ZipFile(shelf / "a.zip") as archive:
        assert [name for name in archive.namelist() if "lore" in name] == [
            "aria/lore/",
            "aria/lore/book.toml",
            "aria/lore/twitch-emotes.json",
        ]
    before = (shelf / "a.zip").read_bytes()

    familiar.write("familiar.db", "not a database, " * 10)
    for target, cause in {
        shelf / "a.zip": "exists already",
        shelf / "b.zip": "could not be copied",
        shelf / "nightly": "neither a folder",
        familiar.folder: "inside the folder",
    }.items():
        done = await familiar.cli("backup", target)
        assert (done.returncode, cause in done.stderr) == (1, True)
    assert [path.read_bytes() for path in shelf.iterdir()] == [before]


async def test_restoring_a_damaged_or_foreign_zip_makes_nothing(offline):
    familiar, file = offline.familiar, offline.familiar.root / "some.zip"
    for name, cause in {"bo/character.toml": "damaged", "photos/cat.jpg": "not a backup"}.items():
        with ZipFile(file, "w") as archive:
            archive.writestr(name, "# whole")
        file.write_bytes(file.read_bytes().replace(b"whole", b"wrong"))
        done = await familiar.cli("restore", file)
        assert (done.returncode, cause in done.stderr) == (1, True)
    assert list(familiar.folder.parent.iterdir()) == [familiar.folder]
