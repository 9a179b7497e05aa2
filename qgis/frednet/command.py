"""Runs the frednet command: its progress and messages go to QGIS, and Cancel stops it."""

import os
import re
import selectors
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from shlex import join

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication, QThread

from . import installation

# For each of the command's tasks that takes long, the stretch of the progress bar that it fills.
Stages = Mapping[str, tuple[float, float]]

POLL_SECONDS = 0.05
GRACE_SECONDS = 1.5
TEXT_SECONDS = 20  # QGIS also logs each text
PROGRESS = re.compile(r"frednet: progress: ([\d.]+) ((.*?)(?:, [^,]* left)?)")
SCRATCH, WARNING, FAILURE = "frednet: scratch: ", "frednet: warning: ", "frednet: "


class Cancelled(Exception):
    pass


class _Listener:
    def __init__(
        self, feedback: QgsProcessingFeedback, stages: Stages, reword: Callable[[str], str], logs_output: bool
    ) -> None:
        self._feedback, self._stages, self._reword, self._logs_output = feedback, stages, reword, logs_output
        self._task, self._text_due, self._percent = "", 0.0, 0.0
        self.output: list[str] = []
        self.warnings: list[str] = []
        self.failures: list[str] = []
        self.scratch: list[str] = []

    def hear_output(self, line: str) -> None:
        self.output.append(line)
        if self._logs_output:
            self._feedback.pushConsoleInfo(self._reword(line))

    def hear_message(self, line: str) -> None:
        if progress := PROGRESS.fullmatch(line):
            self._show(float(progress[1]), progress[3], progress[2])
        elif line.startswith(SCRATCH):
            self.scratch.append(line.removeprefix(SCRATCH))
        elif line.startswith(WARNING):
            self.warnings.append(self._reword(line.removeprefix(WARNING)))
            self._feedback.pushWarning(self.warnings[-1])
        elif line.startswith(FAILURE) or self.failures:
            self.failures.append(self._reword(line.removeprefix(FAILURE)))
        else:
            self._feedback.pushConsoleInfo(line)

    def _show(self, share: float, task: str, with_time_left: str) -> None:
        if task not in self._stages:
            return
        start, end = self._stages[task]
        self._percent = max(self._percent, start + share * (end - start))
        self._feedback.setProgress(self._percent)
        if task != self._task or time.monotonic() >= self._text_due:
            # The first estimate is a wild one.
            self._feedback.setProgressText(task if task != self._task else with_time_left)
            self._task, self._text_due = task, time.monotonic() + TEXT_SECONDS


def _follow(process: "subprocess.Popen[bytes]", listener: _Listener, stop: Callable[[], bool]) -> bool:
    """Whether both pipes came to their end before `stop` said so."""
    with selectors.DefaultSelector() as selector:
        for pipe, hear in (process.stdout, listener.hear_output), (process.stderr, listener.hear_message):
            if pipe and not pipe.closed:
                selector.register(pipe, selectors.EVENT_READ, (hear, bytearray()))
        while selector.get_map() and not stop():
            for key, _ in selector.select(POLL_SECONDS):
                hear, pending = key.data
                data = os.read(key.fd, 1 << 16)
                *lines, pending[:] = (pending + data).split(b"\n")
                for line in lines:
                    hear(line.decode(errors="replace"))
                if not data:
                    selector.unregister(key.fileobj)
        return not selector.get_map()


def _is_cancelled(feedback: QgsProcessingFeedback) -> bool:
    # QGIS 3.22's batch dialog runs this in the window's own thread, where a click would wait for the end.
    if QThread.currentThread() == QCoreApplication.instance().thread():
        QCoreApplication.processEvents()
    return bool(feedback.isCanceled())


def _stop(process: "subprocess.Popen[bytes]", listener: _Listener) -> None:
    process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    if not _follow(process, listener, lambda: time.monotonic() > deadline):
        process.kill()
        process.wait()
        for folder in listener.scratch:
            if folder.endswith(".partial"):
                shutil.rmtree(folder, ignore_errors=True)


def run(
    words: Sequence[str], feedback: QgsProcessingFeedback, stages: Stages, reword: Callable[[str], str]
) -> tuple[str, list[str]]:
    """Returns the standard output and the warnings. `reword` turns the command's terms into the dialog's."""
    if feedback.isCanceled():
        raise Cancelled
    feedback.pushCommandInfo(join(["frednet", *words]))
    listener = _Listener(feedback, stages, reword, logs_output="--json" not in words)
    with subprocess.Popen(
        [str(installation.command()), *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # QGIS shifts the polygons between datums, so the command need not depend on downloading a grid.
        env=os.environ | {"FREDNET_PROGRESS": "lines", "PROJ_NETWORK": "OFF"},
    ) as process:
        if not _follow(process, listener, lambda: _is_cancelled(feedback)):
            _stop(process, listener)
            raise Cancelled
    if process.returncode:
        raise QgsProcessingException(
            "\n".join(listener.failures) or f"frednet ended with the status {process.returncode}"
        )
    return "\n".join(listener.output), listener.warnings
