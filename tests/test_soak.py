"""A short soak. `python -m tests.soak` runs longer ones."""

from tests.soak import soak


async def test_nothing_is_lost_doubled_or_leaked_in_a_storm_of_faults(tmp_path):
    findings = await soak(tmp_path, seconds=12, seed=0)

    assert findings.failures == {}
