"""frednet:map"""

from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingParameterRasterDestination

from ..job import Job
from . import parameters
from .base import Algorithm, Results


def _write(job: Job, path: str, words: list[str], start: float, end: float) -> None:
    middle = start + 0.9 * (end - start)
    # QGIS has asked about the map. A style of the same name beside a new map is another layer's.
    replacing = ["--overwrite"] * Path(path).exists()
    job.run(
        "map",
        *words,
        path,
        *replacing,
        stages={"Mapping": (start, middle), "Writing overviews": (middle, end)},
    )
    job.wrote(path)


class Map(Algorithm):
    title = "Map land cover"
    keywords = "classify segment predict orthophoto confidence"
    help = """Maps the land cover of an orthophoto of any size, without seams. The result is a
    cloud-optimised GeoTIFF on the imagery's grid, with the classes' names and colours.

    The default model takes 8-bit RGB imagery of about 0.4 m. For other imagery or classes, make one with
    “Train a model”. A live layer as the imagery is mapped with its own model and settings.

    Patches below the smallest size take the class around them. The confidence is the probability of each
    pixel's class, from 0 to 1, and takes as long again."""

    def declare(self) -> None:
        self.add(parameters.raster("Imagery"))
        self.add_options(lambda name: name != "MAX_READ")
        self.add(
            *parameters.area(),
            parameters.min_area(),
            QgsProcessingParameterRasterDestination("OUTPUT", "Land cover"),
            QgsProcessingParameterRasterDestination(
                "CONFIDENCE", "Confidence", optional=True, createByDefault=False
            ),
        )

    def perform(self, job: Job) -> Results:
        words = [job.argument("INPUT"), *job.option_flags(), *job.area_flags()]
        output, confidence = job.destination("OUTPUT"), job.destination("CONFIDENCE")
        if confidence and Path(confidence).resolve() == Path(output).resolve():
            raise QgsProcessingException(
                f"{job.label('OUTPUT')} and {job.label('CONFIDENCE')} need a file each."
            )
        _write(job, output, words + job.flags("MIN_AREA"), 0, 50 if confidence else 100)
        if not confidence:
            return {"OUTPUT": output}
        _write(job, confidence, [*words, "--output=CONFIDENCE"], 50, 100)
        return {"OUTPUT": output, "CONFIDENCE": confidence}
