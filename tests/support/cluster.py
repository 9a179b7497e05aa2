"""A Dask scheduler and workers on this machine, set up as docs/batch.md says, in the current folder."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from support.build import ROOT, TIMEOUT, run

LOCAL = ("--host", "127.0.0.1", "--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(name, process):
    deadline = time.monotonic() + TIMEOUT
    while not (os.path.exists(name) and Path(name).read_text().endswith(("\n", "}"))):
        assert process.poll() is None and time.monotonic() < deadline, Path("log").read_text()
        time.sleep(0.02)
    return Path(name).read_text()


def secured():
    """Runs the manual's commands that make a key, and returns the settings that they export."""
    commands = re.search(r"```sh\n(\(umask.*?)```", (ROOT / "docs/batch.md").read_text(), re.S)[1]
    settings = run("bash", "-ec", f"{commands}\nenv", env={"HOME": os.getcwd()}).stdout.splitlines()
    return dict(line.split("=", 1) for line in settings if line.startswith("DASK_"))


def stop(process):
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Cluster(ExitStack):
    """Its processes write to the file `log`, and end with it."""

    def launch(self, workers):
        self.settings = secured() | {"PYTHONPATH": str(ROOT / "cli/dask")}
        scheduler = self.start(
            "distributed.cli.dask_scheduler", *LOCAL, "--port", 0, "--scheduler-file", "scheduler"
        )
        self.address = json.loads(wait_for("scheduler", scheduler))["address"]
        alone = ("--nthreads", 1, "--no-nanny", "--local-directory", "scratch")
        self.workers = [
            self.start("distributed.cli.dask_worker", self.address, *LOCAL, *alone) for _ in range(workers)
        ]

    def start(self, module, *words):
        command = [sys.executable, "-m", module, *map(str, words)]
        with open("log", "a") as log:
            process = subprocess.Popen(
                command, env=os.environ | self.settings, stdout=log, stderr=log, start_new_session=True
            )
        self.callback(stop, process)
        return process
