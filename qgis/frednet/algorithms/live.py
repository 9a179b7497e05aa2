"""frednet:live"""

from pathlib import Path

from qgis.core import QgsProcessingParameterFileDestination

from .. import rasters
from ..job import Job
from ..styling import LIVE_SUFFIX
from . import parameters
from .base import Algorithm, Results

VIEW_SECONDS = 3


def add_live_layer(job: Job, path: str, flags: list[str], name: str, key: str) -> None:
    """Of the parameter INPUT."""
    imagery = rasters.gdal_name(job.raster("INPUT"), Path(f"{path}.imagery.vrt"))
    if not any(flag.startswith("--max-read=") for flag in flags):
        flags = [*flags, f"--view-seconds={VIEW_SECONDS}"]
    job.run("map", imagery, path, *flags, "--overwrite", stages={})
    job.load(path, name, key)


class Live(Algorithm):
    title = "Add a live layer"
    keywords = "preview virtual on-the-fly"
    help = f"""Adds a land-cover layer that computes only what is on the screen. Use it to try a model on a
    mosaic of any size. The other algorithms take it as their input too.

    It is drawn only at the scales at which this computer needs about {VIEW_SECONDS} seconds or less for a
    view, so zoom in if it is greyed out. MAX_READ sets another limit.

    The layer is a small .frednet file that points to the imagery and the model. Save it in the project's
    folder, and they can all be moved together."""

    def declare(self) -> None:
        self.add(parameters.raster("Imagery"))
        self.add_options(lambda name: True)
        self.add(
            QgsProcessingParameterFileDestination("OUTPUT", "Live layer", f"Live layers (*{LIVE_SUFFIX})")
        )

    def perform(self, job: Job) -> Results:
        path = job.file("OUTPUT", LIVE_SUFFIX)
        add_live_layer(
            job, path, job.option_flags(), f"{job.raster('INPUT').name()}, land cover (live)", "OUTPUT"
        )
        job.warn_if_temporary(path, "The live layer")
        return {"OUTPUT": path}
