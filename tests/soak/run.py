"""The soak's course: short lives that end in kill -9, and then a long one that is measured at rest."""

import asyncio
import json
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tests.loopback.process import Process
from tests.loopback.waiting import until
from tests.soak import faults, people
from tests.soak.findings import Findings, audit, tracebacks
from tests.soak.scene import Scene, reply_of, set_scene

KILLED_SHARE = 1 / 3  # of the time
LIFE_S = 5  # of a killed process, on average
MISSED_S = 0.3  # for which people go on after a kill
ROUND_S = 100  # between measurements, at most
SETTLE_S = 60
MAX_GROWTH_MB = 10  # in the second half of the long life

EXITS = "Unexpected exits"
SILENCES = "Places left without an answer"
LEAKS = "Leaked tasks, threads, sockets, pool slots or subscriptions"


async def soak(root: Path, seconds: float, seed: int) -> Findings:
    """Keep up the faults for `seconds` in all, with the familiar's folder and logs under `root`."""
    findings = Findings()
    people.utterance()  # made now, since it blocks
    async with set_scene(root, seed) as scene:
        kills, chance = max(2, round(seconds * KILLED_SHARE / LIFE_S)), scene.chance("kills")
        for life in range(kills):
            async with _alive(scene, findings) as process, _storm(scene, process, f"life {life}"):
                await asyncio.sleep(chance.uniform(0.5, 1.5) * seconds * KILLED_SHARE / kills)
                await _kill(scene, process, findings)
                await asyncio.sleep(MISSED_S)
        async with _alive(scene, findings) as process:
            await _endure(scene, process, seconds * (1 - KILLED_SHARE), findings)
            findings.note(EXITS, [f"{code} on SIGTERM"] if (code := await process.stop()) else [])
        audit(scene, findings)
    findings.figures["Faults"] = ", ".join(f"{name} {count}" for name, count in sorted(scene.faults.items()))
    return findings


@asynccontextmanager
async def _alive(scene: Scene, findings: Findings) -> AsyncIterator[Process]:
    async with scene.familiar.running() as process:
        await process.logged("is on Twitch")
        await people.open_call(scene)
        yield process
    findings.note("Tracebacks in the log", tracebacks(process.stderr))


@asynccontextmanager
async def _storm(scene: Scene, process: Process, name: str) -> AsyncIterator[None]:
    acts = [
        *(people.write(scene, each, scene.chance(f"{name} {n}")) for n, each in enumerate(scene.channels)),
        people.chat(scene, scene.chance(f"{name} chat")),
        people.talk(scene, scene.chance(f"{name} talk")),
        faults.spoil_the_network(scene, scene.chance(f"{name} network")),
        faults.drop_the_call(scene, scene.chance(f"{name} call")),
        faults.end_the_session(scene, scene.chance(f"{name} session")),
        faults.fill_the_disk(scene, process, scene.chance(f"{name} disk")),
    ]
    scene.weather = "stormy"
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(act) for act in acts]
        yield
        for task in tasks:
            task.cancel()
    scene.weather = "calm"


async def _kill(scene: Scene, process: Process, findings: Findings) -> None:
    code = await process.stop(signal.SIGKILL)
    findings.note(EXITS, [] if code == -signal.SIGKILL else [f"{code}: {process.stderr[-500:]}"])
    scene.faults["kill -9"] += 1
    if heard := scene.heard():
        scene.cut_off.update(each for each in heard if reply_of(each) == reply_of(heard[-1]))


async def _endure(scene: Scene, process: Process, seconds: float, findings: Findings) -> None:
    findings.note(SILENCES, await people.unanswered(scene))
    await until(lambda: not scene.speaker.is_hearing)
    before = await _at_rest(process)
    rounds, memory_mb = 2 * (1 + int(seconds / ROUND_S / 2)), [before["resident_mb"]]
    for number in range(rounds):
        async with _storm(scene, process, f"round {number}"):
            await asyncio.sleep(seconds / rounds)
        memory_mb.append((await _vitals(process))["resident_mb"])
    findings.note(LEAKS, await people.lost_places(scene))
    findings.note(SILENCES, await people.unanswered(scene))
    findings.note(LEAKS, await _leaks(process, before))
    findings.figures[f"Resident memory, every {seconds / rounds:.0f} s"] = (
        f"{', '.join(f'{mb:.1f}' for mb in memory_mb)} MB"
    )
    growth_mb = memory_mb[-1] - memory_mb[rounds // 2]
    findings.note(
        f"Memory grew over {MAX_GROWTH_MB} MB in the second half",
        [f"{growth_mb:.1f} MB"] if growth_mb > MAX_GROWTH_MB else [],
    )


async def _at_rest(process: Process) -> dict[str, Any]:
    """The vitals, once two readings in a row agree."""
    earlier, deadline = await _vitals(process), time.monotonic() + SETTLE_S
    while (later := await _vitals(process, after_s=0.5))["held"] != earlier["held"]:
        assert time.monotonic() < deadline, f"It never comes to rest: {earlier}, then {later}"
        earlier = later
    return later


async def _leaks(process: Process, before: dict[str, Any]) -> list[str]:
    """What it holds more of than before the faults, however long one waits."""
    deadline = time.monotonic() + SETTLE_S
    while True:
        held = (await _vitals(process, after_s=0.5))["held"]
        more = [f"{kind}: {n} more" for kind in held if (n := held[kind] - before["held"].get(kind, 0)) > 0]
        if not more or time.monotonic() > deadline:
            return more


async def _vitals(process: Process, after_s: float = 0) -> dict[str, Any]:
    await asyncio.sleep(after_s)
    readings = process.stdout.count("\n")
    process.child.send_signal(signal.SIGUSR1)
    await until(lambda: process.stdout.count("\n") > readings)
    return json.loads(process.stdout.splitlines()[-1])
