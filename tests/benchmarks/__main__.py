"""Run every benchmark, each in a process of its own, and print the tables of docs/performance.md. Linux only.

DATA holds the public data: cards/, irc/, locomo/, lorebooks/, sentences/ and speech/. Without it, the
benchmarks that need it are left out.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from sources.embeddings import load_model

BENCHMARKS = {  # a module and its arguments; its docstring has the method
    "replies": ["reply"],
    "load": ["load"],
    "dashboard": ["dashboard"],
    "raid": ["raid"],
    "sentences": ["sentences", "DATA/sentences/golden-rules-en.json"],
    "follow-ups": ["addressee", "DATA/irc"],
    "recall": ["recall", "DATA"],
    "prefix": ["prefix", "DATA"],
    "cards": ["cards", "DATA"],
    "voice": ["voice", "DATA"],
    "crowd": ["voice", "DATA", "--crowd"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments = parser.parse_args()
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(
        f"{len(os.sched_getaffinity(0))} cores of {processor[0]}, Linux, Python {platform.python_version()}."
    )
    print("Discord, Twitch and the chat model are loopback stand-ins.")
    load_model()  # the processes under test are offline, and find the embedding model in the cache
    failed = []
    for name in arguments.only:
        module, *given = BENCHMARKS[name]
        print(f"\n## {name.capitalize()}\n", flush=True)
        if arguments.data is None and any("DATA" in each for each in given):
            print("Left out, for want of DATA.")
            continue
        given = [each.replace("DATA", str(arguments.data)) for each in given]
        if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{module}", *given]).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
