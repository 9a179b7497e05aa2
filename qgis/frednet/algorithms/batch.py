"""frednet:batch"""

from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
)

from .. import rasters
from ..job import Job
from . import parameters
from .base import Algorithm, Results


class Batch(Algorithm):
    title = "Map many sheets"
    keywords = "batch mosaic tiles folder"
    help = """Maps a folder of orthophotos, or chosen layers, as one mosaic without seams between the
    sheets. The output folder gets a map for each sheet, mosaic.vrt, and the hectares of each class in
    areas.csv.

    Run it again with the same output folder to carry on after Cancel, or to add sheets. Only what is
    missing or has changed is mapped."""
    other_flags = {"--out": "OUTPUT"}  # noqa: RUF012

    def declare(self) -> None:
        self.add(
            QgsProcessingParameterFile(
                "FOLDER", "Folder of sheets", QgsProcessingParameterFile.Behavior.Folder, optional=True
            ),
            QgsProcessingParameterMultipleLayers(
                "INPUT", "Sheets", QgsProcessing.SourceType.TypeRaster, optional=True
            ),
        )
        self.add_options(lambda name: name != "MAX_READ")
        self.add(
            parameters.min_area(), QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the maps")
        )
        self.add_advanced(
            QgsProcessingParameterBoolean("OVERWRITE", "Replace files that are not from this batch", False)
        )
        self.addOutput(QgsProcessingOutputRasterLayer("MOSAIC", "Mosaic"))
        self.addOutput(QgsProcessingOutputFile("AREAS", "Areas"))

    def _sheets(self, job: Job) -> list[str]:
        names = [job.argument("FOLDER")] if job.is_set("FOLDER") else []
        chosen = job.parameters.get("INPUT") or []
        for sheet in chosen if isinstance(chosen, list) else [chosen]:
            # Opening thousands of files as layers would take minutes, and could not be cancelled.
            if (
                isinstance(sheet, str)
                and Path(sheet).is_file()
                and not QgsProcessingUtils.mapLayerFromString(sheet, job.context, False)
            ):
                names.append(str(Path(sheet).absolute()))
            else:
                names += map(
                    rasters.gdal_name, self.parameterAsLayerList({"INPUT": [sheet]}, "INPUT", job.context)
                )
        if not names:
            raise QgsProcessingException(f"Choose {job.label('FOLDER')} or {job.label('INPUT')}.")
        return names

    def perform(self, job: Job) -> Results:
        folder = job.destination("OUTPUT")
        # A command line has no room for very many names.
        listing = Path(QgsProcessingUtils.generateTempFilename("sheets.txt"))
        listing.write_text("".join(f"{name}\n" for name in self._sheets(job)), encoding="utf-8")
        flags = [f"--out={folder}", *job.option_flags(), *job.flags("MIN_AREA", "OVERWRITE")]
        job.run("batch", str(listing), *flags, stages={"Planning": (0, 3), "Mapping": (3, 99)})
        for made in Path(folder).glob("*.tif"):
            if made.stat().st_mtime >= listing.stat().st_mtime:
                job.wrote(str(made))
        for mosaic in sorted(Path(folder).glob("mosaic*.vrt")):
            job.load(str(mosaic), f"{Path(folder).name} {mosaic.stem}", "MOSAIC")
        files = {"MOSAIC": Path(folder, "mosaic.vrt"), "AREAS": Path(folder, "areas.csv")}
        return {"OUTPUT": folder} | {key: str(file) for key, file in files.items() if file.exists()}
