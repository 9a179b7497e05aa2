"""A temporary CACHE_DIR, through which one command hands the network's results to the next."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsProcessingUtils

SHARE_OF_FREE_SPACE = 0.25
POLL_SECONDS = 0.2


def _keep_room(folder: str, least_free: float, done: threading.Event) -> None:
    """The command computes again what is deleted. The folder itself stays, since it checks that."""
    while not done.wait(POLL_SECONDS):
        if shutil.disk_usage(folder).free < least_free:
            for part in Path(folder).iterdir():
                shutil.rmtree(part, ignore_errors=True)


@contextmanager
def temporary_cache() -> Iterator[str]:
    """Yields the command's flag."""
    folder, done = tempfile.mkdtemp(prefix="tiles-", dir=QgsProcessingUtils.tempFolder()), threading.Event()
    least_free = shutil.disk_usage(folder).free * (1 - SHARE_OF_FREE_SPACE)
    keeper = threading.Thread(target=_keep_room, args=(folder, least_free, done))
    keeper.start()
    try:
        yield f"--cache-dir={folder}"
    finally:
        done.set()
        keeper.join()
        shutil.rmtree(folder, ignore_errors=True)
