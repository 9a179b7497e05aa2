"""frednet:map"""

import shutil
from contextlib import ExitStack
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingParameterRasterDestination

from ..job import Job
from ..shared_tiles import temporary_cache
from ..styling import is_live
from . import parameters
from .base import Algorithm, Results


def _keep_saved_style(job: Job, path: str) -> None:
    """The command replaces a map's style with the map, and QGIS has asked only about the map."""
    style = Path(path).with_suffix(".qml")
    if style.is_file() and b'writtenBy="FreDNet"' not in style.read_bytes():
        copy = shutil.copy(style, style.with_suffix(".saved.qml"))
        job.feedback.pushWarning(f"The style that was saved for the old map is kept as {copy}.")


def _write(job: Job, path: str, words: list[str], start: float, end: float) -> None:
    middle = start + 0.9 * (end - start)
    # Beside a new map, a style of the same name is another layer's, and the command refuses.
    replacing = ["--overwrite"] * Path(path).exists()
    if replacing:
        _keep_saved_style(job, path)
    job.run(
        "map",
        *words,
        path,
        *replacing,
        stages={"Mapping": (start, middle), "Writing overviews": (middle, end)},
    )
    job.wrote(path)


def _has_cache(job: Job) -> bool:
    imagery = job.raster("INPUT")
    return job.is_set("CACHE_DIR") or (
        is_live(imagery) and b"<CACHE_DIR" in Path(imagery.source()).read_bytes().upper()
    )


class Map(Algorithm):
    title = "Map land cover"
    keywords = "classify segment predict orthophoto confidence"
    help = """Maps the land cover of an orthophoto of any size, without seams. The result is a
    cloud-optimised GeoTIFF on the imagery's grid, with the classes' names and colours.

    The default model takes 8-bit RGB imagery of about 0.4 m. For other imagery or classes, make one with
    “Train a model”. A live layer as the imagery is mapped with its own model and settings.

    Patches below the smallest size take the class around them. The confidence is the probability of each
    pixel's class, from 0 to 1."""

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
        if not confidence:
            _write(job, output, words + job.flags("MIN_AREA"), 0, 100)
            return {"OUTPUT": output}
        with ExitStack() as cleanup:
            if not _has_cache(job):
                words.append(cleanup.enter_context(temporary_cache()))
            _write(job, output, words + job.flags("MIN_AREA"), 0, 65)
            _write(job, confidence, [*words, "--output=CONFIDENCE"], 65, 100)
        return {"OUTPUT": output, "CONFIDENCE": confidence}
