"""`python -m tests.soak --seconds N --seed S` prints the findings, and exits with 1 if a check failed."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from tests.soak import soak

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=120, help="of faults; starts and rests come on top")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the database")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    findings = asyncio.run(soak((args.keep or Path(scratch)).absolute(), args.seconds, args.seed))
print("| Measure | Result |\n|---|---|")
print("\n".join(f"| {row} | {figure} |" for row, figure in findings.table.items()))
for check, cases in findings.failures.items():
    print(f"\n{check}:", *cases, sep="\n  ", file=sys.stderr)
sys.exit(bool(findings.failures))
