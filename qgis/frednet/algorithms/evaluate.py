"""frednet:evaluate"""

import json
from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ..job import Job
from ..reports import COUNT, PERCENT, Column, Report, figure
from . import parameters
from .base import Algorithm, Results

FIGURES = {"oa": "Overall accuracy", "miou": "Mean IoU", "af": "Mean F1", "boundary_f1": "Boundary F1"}
COLUMNS = [
    Column("pixels", "Reference pixels", COUNT),
    Column("precision", "Precision", PERCENT),
    Column("recall", "Recall", PERCENT),
    Column("f1", "F1", PERCENT),
    Column("iou", "IoU", PERCENT),
    Column("boundary_f1", "Boundary F1", PERCENT),
]


def _summary(scores: dict[str, Any]) -> str:
    return " ".join(f"{label}: {figure(scores, key, PERCENT)}." for key, label in FIGURES.items())


def _report(job: Job, scores: dict[str, Any]) -> Report:
    land = job.raster("INPUT")
    report = Report(f"Scores of {land.name()}", land, job.warnings)
    report.paragraph(_summary(scores))
    report.paragraph(
        f"{scores['pixels']:,} pixels are scored. The means cover {', '.join(scores['means_cover'])}."
    )
    for ignored in scores["ignored_labels"]:
        report.paragraph(
            f"The label {ignored['label']} is no class's, so its {ignored['pixels']:,} pixels have no score."
        )
    report.classes(scores["classes"], COLUMNS)
    report.paragraph("Boundary F1 needs a reference in which the classes touch each other.")
    report.heading("Pixels by reference (rows) and map (columns)")
    report.matrix(scores["classes"], scores["confusion"], "no class")
    return report


class Evaluate(Algorithm):
    title = "Score a map"
    keywords = "evaluate accuracy confusion matrix iou reference"
    help = """Compares a land-cover map or a live layer with reference polygons or a reference raster, pixel
    by pixel. The report has the overall accuracy, each class's precision, recall, F1 and IoU, and the
    confusion matrix.

    A number in the reference means the same value in the map, and a name means the class of that name.
    Ground that the reference leaves blank has no score. Labels that the model was trained on flatter it."""

    def declare(self) -> None:
        self.add(
            parameters.raster("Land cover"), *parameters.labels("Reference"), parameters.report("Scores")
        )
        self.add_advanced(
            *parameters.label_details(),
            parameters.text("LEAVE_OUT", "Classes to leave out of the means"),
            parameters.whole("ERODE", "Pixels to drop along boundaries"),
            parameters.whole("TOLERANCE", "Pixels that count as near a boundary"),
        )
        for key, label in FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(key.upper(), label))

    def perform(self, job: Job) -> Results:
        reference, flags = parameters.labels_of(job)
        flags += job.flags("LEAVE_OUT", "ERODE", "TOLERANCE")
        stages = {"Finding the classes": (0, 20), "Scoring": (20, 99)}
        scores = json.loads(
            job.run("evaluate", job.argument("INPUT"), reference, *flags, "--json", stages=stages)
        )
        job.feedback.pushInfo(_summary(scores))
        results = {key.upper(): scores[key] for key in FIGURES}
        if path := job.destination("REPORT"):
            _report(job, scores).save(path)
            results["REPORT"] = path
        return results
