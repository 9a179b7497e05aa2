"""QGIS's command-line program, with the toolbox. It needs no PyQGIS in this process."""

import shutil
from pathlib import Path

from support.build import ROOT, run

PLUGINS = ROOT / "qgis"
# Debian's wrapper passes a flag that the program does not know.
PROGRAM = shutil.which("qgis_process")
if PROGRAM and Path(f"{PROGRAM}.bin").exists():
    PROGRAM += ".bin"


def enable_toolbox(profile):
    """Returns the environment in which the program has it."""
    env = {
        "QGIS_PLUGINPATH": str(PLUGINS),
        "QGIS_CUSTOM_CONFIG_PATH": str(profile),
        "QT_QPA_PLATFORM": "offscreen",
    }
    run(PROGRAM, "plugins", "enable", "frednet", env=env)
    return env


def command(name, **parameters):
    return [
        PROGRAM,
        "--json",
        "run",
        f"frednet:{name}",
        "--",
        *(f"{key}={value}" for key, value in parameters.items()),
    ]
