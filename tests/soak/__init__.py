"""Run the real `familiar run` through a storm of faults, and check what is left. See docs/faults.md."""

from tests.soak.findings import Findings
from tests.soak.run import soak

__all__ = ["Findings", "soak"]
