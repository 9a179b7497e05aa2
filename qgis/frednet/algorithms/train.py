"""frednet:train"""

from pathlib import Path

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
)

from ..class_names import class_file
from ..job import Job
from ..options import MODELS
from . import parameters
from .base import Algorithm, Results
from .live import add_live_layer

READING = ("BANDS", "SCALE", "NODATA")
COMPUTING = ("DEVICE", "PRECISION", "NUM_THREADS")
STAGES = {
    "Preparing the scenes": (0, 4),
    "Indexing the patches": (4, 5),
    "Training": (5, 95),
    "Testing": (95, 99),
}


def _class_flags(job: Job) -> list[str]:
    layer, field = job.vector("LABELS"), job.text("LABEL_FIELD")
    if job.is_set("CLASSES") or layer is None or field not in layer.fields().names():
        return []
    source = job.algorithm.parameterAsSource(job.parameters, "LABELS", job.context)
    path = class_file(layer, field, source.uniqueValues(source.fields().lookupField(field)))
    return [f"--classes={path}"] if path else []


class Train(Algorithm):
    title = "Train a model"
    keywords = "fine-tune learn labels polygons"
    help = """Learns your classes from polygons that you have drawn over the imagery, or from a raster of
    labels. The class field may hold names, or numbers that take their names from the layer's categories or
    value map. The edits need not be saved.

    Draw several polygons of each class, spread over the imagery: some are kept back to score the model.
    Ground outside them is ignored.

    Fine-tuning starts from a model that knows imagery already, and needs far fewer labels and minutes. The
    default one has building, paved, bare ground, water, tree, brushwood, grass and farmland; a class of the
    same name keeps what it knows.

    The run's folder gets model.safetensors and a report. A live layer shows the new model at once: give
    that layer to “Map land cover” to map all of the imagery. After Cancel, the same settings and folder
    resume."""
    other_flags = {"--out": "OUTPUT", "--images": "INPUT"}  # noqa: RUF012

    def declare(self) -> None:
        self.add(
            parameters.raster("Imagery"),
            *parameters.labels("Label"),
            parameters.number("MINUTES", "Minutes", 5),
            QgsProcessingParameterBoolean("FINE_TUNE", "Fine-tune a model", True),
            QgsProcessingParameterFile(
                "FROM", "Model to fine-tune, if not the default one", optional=True, fileFilter=MODELS
            ),
            QgsProcessingParameterBoolean("ADD_LIVE", "Add a live layer of the new model", True),
            QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the run"),
        )
        self.add_advanced(
            *parameters.label_details(),
            parameters.whole("EPOCHS", "Most epochs"),
            parameters.text("PRESET", "Network, when not fine-tuning: base, small or tiny"),
            parameters.text("SPLIT", "Split: the shares for training, validation and test, such as 6:2:2"),
            parameters.text("SET", "Changes to the recipe: such as batch=8,rate=0.002"),
            parameters.whole("SEED", "Seed"),
            parameters.text("CREDIT", "Credit for the data, which the model's maps carry"),
        )
        self.add_options(lambda name: name in (*READING, "GSD", *COMPUTING))
        self.addOutput(QgsProcessingOutputFile("MODEL", "Model"))
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Training report"))
        self.addOutput(QgsProcessingOutputRasterLayer("LIVE", "Live layer"))

    def perform(self, job: Job) -> Results:
        folder = job.destination("OUTPUT")
        labels, flags = parameters.labels_of(job)
        flags += (
            job.flags("MINUTES", "EPOCHS", "PRESET", "SPLIT", "SET", "SEED", "CREDIT") + job.option_flags()
        )
        flags += _class_flags(job)
        if job.is_ticked("FINE_TUNE"):
            flags += job.flags("FROM") or ["--from=default"]
        job.warn_if_temporary(folder, "The run's folder, with the model,")
        job.run(
            "train",
            f"--images={job.argument('INPUT')}",
            f"--labels={labels}",
            f"--out={folder}",
            *flags,
            stages=STAGES,
        )
        model = str(Path(folder, "model.safetensors"))
        results = {"OUTPUT": folder, "MODEL": model, "REPORT": str(Path(folder, "report.html"))}
        if job.is_ticked("ADD_LIVE"):
            results["LIVE"] = str(Path(folder, "live.frednet"))
            name = f"{job.raster('INPUT').name()}, live with the new model"
            add_live_layer(
                job, results["LIVE"], [f"--model={model}", *job.flags(*READING, *COMPUTING)], name, "LIVE"
            )
        return results
