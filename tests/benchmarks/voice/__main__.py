"""Play one recording in real time to the familiar and to Pipecat, and compare what each says back.

DATA holds speech/labels.json and the 16 kHz mono clips that it transcribes.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before anything imports onnxruntime

from tests.benchmarks.voice import crowd, measure, report, systems, timeline


def compare(args: argparse.Namespace, folder: Path) -> None:
    recording = folder / "input.wav"
    if not recording.exists():
        folder.mkdir(parents=True, exist_ok=True)
        timeline.build(args.data, recording, args.utterances)
    utterances = timeline.load(recording)
    results = {}
    for system in systems.SYSTEMS:
        saved, output = folder / f"{system}.json", folder / f"{system}.wav"
        if system in args.only:
            print(f"Running {system} on {utterances[-1].end_s:.0f} s of audio", file=sys.stderr)
            saved.unlink(missing_ok=True)
            run = asyncio.run(systems.run(system, recording, output, args.peer_python))
            saved.write_text(json.dumps(asdict(run), indent=1))
        if saved.exists():
            run = systems.Run(**json.loads(saved.read_text()))
            timings = None if system == systems.WHISPER else measure.timings(output, utterances)
            turns = report.turns(utterances, run, timings)
            results[system] = turns, run
            if args.verbose:
                print(report.detail(system, turns), end="\n\n")
    print(report.summary(results) if results else "Nothing has been run.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--peer-python", type=lambda path: Path(path).absolute(), help="has Pipecat; else uv installs it"
    )
    parser.add_argument("--only", nargs="*", choices=systems.SYSTEMS, default=systems.SYSTEMS)
    parser.add_argument("--utterances", type=int, help="shorten a new recording")
    parser.add_argument(
        "--results", type=Path, help="keep the recording and the runs in this folder, and reuse those in it"
    )
    parser.add_argument("--crowd", action="store_true", help="instead, have five people talk at once")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every utterance")
    args = parser.parse_args()
    if args.crowd:
        print(crowd.measure(args.data))
        return
    with tempfile.TemporaryDirectory() as scratch:
        compare(args, (args.results or Path(scratch)).absolute())


if __name__ == "__main__":
    main()
