"""frednet:train"""

from pathlib import Path

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterString,
)

from ..class_names import USUAL_FIELD, class_file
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
    layer, field = job.vector("LABELS"), job.text("LABEL_FIELD") or USUAL_FIELD
    if job.is_set("CLASSES") or layer is None or field not in layer.fields().names():
        return []
    source = job.algorithm.parameterAsSource(job.parameters, "LABELS", job.context)
    path = class_file(layer, field, source.uniqueValues(source.fields().lookupField(field)))
    return [f"--classes={path}", f"--label-field={field}"] if path else []


class Train(Algorithm):
    title = "Train a model"
    keywords = "fine-tune learn labels polygons"
    help = """Learns your classes from polygons that you have drawn over the imagery, or from a raster of
    labels. The edits need not be saved. The class field holds names or numbers, and the layer's categories
    give the colours, and the numbers' names.

    Draw several polygons of each look of each class, spread over the imagery: some are kept back to choose
    the best epoch. Ground outside them is ignored.

    Fine-tuning starts from a model that knows imagery already, and needs far fewer labels and minutes.

    Choose a new folder for each model. It gets model.safetensors and a report. A live layer shows the
    result at once: give that layer to “Map land cover” to map all of the imagery. After Cancel, the same
    settings and folder resume."""
    other_flags = {"--out": "OUTPUT", "--images": "INPUT"}  # noqa: RUF012

    def declare(self) -> None:
        self.add(
            parameters.raster("Imagery"),
            *parameters.labels("Label"),
            parameters.number("MINUTES", "Minutes", 5),
            QgsProcessingParameterFolderDestination("OUTPUT", "Folder for the model"),
        )
        self.add_advanced(
            QgsProcessingParameterBoolean("FINE_TUNE", "Fine-tune the default model", True),
            QgsProcessingParameterFile(
                "FROM", "Fine-tune this model instead", optional=True, fileFilter=MODELS
            ),
            QgsProcessingParameterBoolean("ADD_LIVE", "Add a live layer of the new model", True),
            *parameters.label_details(),
            parameters.whole("EPOCHS", "Most epochs"),
            parameters.text("PRESET", "New network instead: base, small or tiny"),
            # Drawn labels are too few to spare a part for testing. A sample of the map tells more.
            QgsProcessingParameterString(
                "SPLIT", "Split: training, validation and test", "9:1:0", optional=True
            ),
            parameters.text("SET", "Recipe: changes such as batch=8,rate=0.002"),
            parameters.whole("SEED", "Seed"),
            parameters.text("CREDIT", "Credit for the data"),
        )
        self.add_options(lambda name: name in (*READING, "GSD", *COMPUTING))
        self.addOutput(QgsProcessingOutputFile("MODEL", "Model"))
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Training report"))
        self.addOutput(QgsProcessingOutputRasterLayer("LIVE", "Live layer"))

    def perform(self, job: Job) -> Results:
        folder = job.destination("OUTPUT")
        labels, flags = parameters.labels_of(job)
        flags += job.flags("MINUTES", "EPOCHS", "PRESET", "SPLIT", "SET", "SEED", "CREDIT")
        fine_tunes = job.is_ticked("FINE_TUNE") and not job.is_set("PRESET")
        flags += job.flags("FROM") or ["--from=default"] * fine_tunes
        flags += job.option_flags() + _class_flags(job)
        job.warn_if_temporary(folder, "The model's folder")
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
            name = f"{job.raster('INPUT').name()}, new model (live)"
            add_live_layer(
                job, results["LIVE"], [f"--model={model}", *job.flags(*READING, *COMPUTING)], name, "LIVE"
            )
        return results
