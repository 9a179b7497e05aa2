"""Lets the batch dialog list a report.

In QGIS 3.22 and 3.44 it leaves out the time that the results viewer demands, and so ends in a Python error
for any algorithm that makes a page.
"""

import time
from collections.abc import Callable

from processing.core.ProcessingResults import resultsList


def supply_times() -> Callable[[], None]:
    """Returns what undoes this."""
    original = resultsList.addResult

    def add_result(*arguments: object, **named: object) -> None:
        if not arguments:
            named.setdefault("timestamp", time.localtime())
        original(*arguments, **named)

    resultsList.addResult = add_result
    return lambda: setattr(resultsList, "addResult", original)
