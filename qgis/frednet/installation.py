"""Finds the driver and the command, and says what to install if one is missing."""

import os
import shutil
from pathlib import Path

from osgeo import gdal

DRIVER = "FreDNet"
DRIVER_FILE = "gdal_FreDNet.so"
PACKAGES = (
    "FreDNet exists for Linux only: install the package 'frednet', as a .deb for Debian's or Ubuntu's QGIS, "
    "or as a conda package in the environment of conda-forge's QGIS, and restart QGIS. docs/installing.md in "
    "FreDNet's source says how to make both, and how to build on another Linux. There is no package for "
    "Windows, macOS or Flatpak."
)


def driver() -> gdal.Driver | None:
    return gdal.GetDriverByName(DRIVER)


def version() -> str:
    found = driver()
    return str(found.GetMetadataItem("FREDNET_VERSION")) if found else ""


def _named_drivers() -> list[Path]:
    folders = (gdal.GetConfigOption("GDAL_DRIVER_PATH") or "").split(os.pathsep)
    return [file for folder in folders if folder and (file := Path(folder, DRIVER_FILE).resolve()).is_file()]


def command() -> Path | None:
    """A QGIS that is started from a menu may have a short PATH, so that comes last."""
    for part in [*_named_drivers(), Path(__file__).resolve().parent]:
        # As in PREFIX/lib/gdalplugins and PREFIX/share/qgis/python/plugins.
        for folder in list(part.parents)[:4]:
            if folder.name in ("lib", "lib64", "share") and shutil.which(
                program := folder.parent / "bin/frednet"
            ):
                return program
    on_path = shutil.which("frednet")
    return Path(on_path) if on_path else None


def _unloaded_driver() -> Path | None:
    files = _named_drivers()
    if program := command():
        for libraries in "lib*", "lib/*":
            files += program.resolve().parents[1].glob(f"{libraries}/gdalplugins/{DRIVER_FILE}")
    return next(iter(files), None)


def problem() -> str:
    """Empty if all is installed."""
    if driver():
        return (
            ""
            if command()
            else f"The command 'frednet' is neither beside its driver nor on the PATH. {PACKAGES}"
        )
    release = gdal.VersionInfo("RELEASE_NAME")
    file = _unloaded_driver()
    if file is None:
        return f"QGIS's GDAL {release} has no FreDNet driver. {PACKAGES}"
    return (
        f"QGIS's GDAL {release} has not loaded {file}. Either that driver was built for another GDAL, "
        f"and one for {release} must be installed, or GDAL_DRIVER_PATH must name its folder. {PACKAGES}"
    )
