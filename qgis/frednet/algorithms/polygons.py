"""frednet:polygons"""

from qgis.core import QgsProcessing, QgsProcessingParameterVectorDestination

from ..job import Job
from ..styling import is_live
from . import parameters
from .base import Algorithm, Results


class Polygons(Algorithm):
    title = "Turn a map into polygons"
    keywords = "vectorize polygonize outlines geopackage"
    help = """Traces a land-cover map or a live layer. Each polygon has its class and its true area in
    square metres, and neighbours have no gaps or overlaps. The result is a GeoPackage of its own.

    Patches below the smallest size take the class around them."""

    def declare(self) -> None:
        self.add(
            parameters.raster("Land cover"),
            *parameters.area(),
            parameters.min_area(),
            parameters.overwrite(),
            QgsProcessingParameterVectorDestination(
                "OUTPUT", "Land-cover polygons", QgsProcessing.SourceType.TypeVectorPolygon
            ),
        )

    def perform(self, job: Job) -> Results:
        path = job.file("OUTPUT", ".gpkg")
        flags = [*job.area_flags(), *job.flags("MIN_AREA", "OVERWRITE")]
        flags += ["--trace"] * (not is_live(job.raster("INPUT")))
        job.run("map", job.argument("INPUT"), path, *flags, stages={"Mapping": (0, 99), "Tracing": (0, 99)})
        job.wrote(path)
        return {"OUTPUT": path}
