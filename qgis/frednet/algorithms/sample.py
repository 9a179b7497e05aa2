"""frednet:sample"""

from qgis.core import QgsProcessing, QgsProcessingParameterVectorDestination

from ..job import Job
from . import parameters
from .base import Algorithm, Results


class Sample(Algorithm):
    title = "Draw a sample to label"
    keywords = "stratified random points accuracy assessment"
    help = """Draws random points within each class of a land-cover map, to measure its errors.

    Edit the layer, and choose in the field “reference” what is really at each point. A ring turns from
    yellow to blue once it has a label. The points are in random order, so you may stop early if you label
    them from the top.

    Then give the map and the points to “Report areas”. Save the points as a GeoPackage of their own: a
    temporary layer loses your labels when QGIS closes."""

    def declare(self) -> None:
        self.add(
            parameters.raster("Land cover"),
            parameters.whole("POINTS", "Points in all"),
            parameters.whole("MIN_PER_CLASS", "Fewest points in a class"),
            parameters.overwrite(),
            QgsProcessingParameterVectorDestination(
                "OUTPUT", "Sample", QgsProcessing.SourceType.TypeVectorPoint
            ),
        )
        self.add_advanced(parameters.whole("SEED", "Seed"), parameters.class_file())

    def perform(self, job: Job) -> Results:
        path = job.file("OUTPUT", ".gpkg")
        flags = job.flags("POINTS", "MIN_PER_CLASS", "SEED", "CLASSES", "OVERWRITE")
        job.run("sample", job.argument("INPUT"), path, *flags, stages={"Sampling": (0, 99)})
        job.wrote(path)
        job.warn_if_temporary(path, "The sample, with any labels that you give it,")
        return {"OUTPUT": path}
