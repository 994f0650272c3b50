"""What a process and its children use of the machine, from Linux's /proc."""

import re
from pathlib import Path


def _threads(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def _family(pid):
    children = (child for thread in _threads(pid) for child in (thread / "children").read_text().split())
    return [pid, *(each for child in children for each in _family(child))]


def cpu_ms(process):
    threads = (thread for pid in _family(process.child.pid) for thread in _threads(pid))
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e6


def memory_mb(process, field="VmRSS"):
    """Resident now, or with "VmHWM" at each one's peak. Pages that they share count twice."""
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in _family(process.child.pid))
    return sum(int(re.findall(rf"{field}:\s*(\d+)", status)[0]) for status in statuses) / 1024
