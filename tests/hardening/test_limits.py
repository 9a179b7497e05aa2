"""Past each limit, a job is refused under a cap on its memory. `scripts/bench limits` times the refusals."""

import os
from pathlib import Path

import pytest

from support import past_limits


@pytest.mark.large
@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="the sanitizer cannot run under a cap"
)
@pytest.mark.parametrize("name", past_limits.JOBS)
def test_a_job_past_a_limit_is_refused(name):
    job = past_limits.JOBS[name]
    past_limits.write_scenes()
    result = job.run(job.make())
    assert result.returncode in (1, 2) and job.words in result.stderr, result.stderr
    assert not Path("map.tif").exists() and not Path("map.gpkg").exists()
