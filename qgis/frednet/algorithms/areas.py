"""frednet:areas"""

import json
from collections.abc import Iterator
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
)

from ..command import Cancelled
from ..job import Job
from ..reports import COUNT, HECTARES, PERCENT, Column, Report, figure
from ..vectors import fields_like
from . import parameters
from .base import Algorithm, Results

COLUMNS = [
    Column("hectares", "Hectares", HECTARES),
    Column("share", "Share", PERCENT),
    Column("points", "Points", COUNT),
    Column("adjusted_hectares", "Adjusted hectares", HECTARES),
    Column("users_accuracy", "User's accuracy", PERCENT),
    Column("producers_accuracy", "Producer's accuracy", PERCENT),
]
TYPES = dict.fromkeys(["zone", "zone_on_map", "name"], "string(0)") | dict.fromkeys(
    ["zone_id", "value", "pixels", "points"], "long"
)
PLACES = {"all": "", "part": " (reaches beyond the map)", "none": " (not on the map)"}
MOST_ZONES_SHOWN = 500
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NO_CLASS = dict.fromkeys(["value", "name", "pixels", "hectares", "share"])


def _rows(areas: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for part in areas.get("zones", [areas]):
        zone = {key: value for key, value in part.items() if key.startswith("zone")}
        for entry in part["classes"] or [NO_CLASS]:
            yield zone | entry


def _write_table(job: Job, areas: dict[str, Any]) -> str | None:
    keys = list(next(_rows(areas)))
    fields = fields_like(" ".join(f"{key}:{TYPES.get(key, 'double')}" for key in keys))
    sink, name = job.algorithm.parameterAsSink(job.parameters, "OUTPUT", job.context, fields)
    if sink is None:
        return None
    for_spreadsheet = name.lower().endswith(".csv")
    for row in _rows(areas):
        if job.feedback.isCanceled():
            raise Cancelled
        feature = QgsFeature(fields)
        feature.setAttributes(
            [
                f"'{cell}"
                if for_spreadsheet and isinstance(cell, str) and cell.startswith(FORMULA_STARTS)
                else cell
                for cell in row.values()
            ]
        )
        if not sink.addFeature(feature):
            raise QgsProcessingException(f"Cannot write {name}: {sink.lastError()}")
    return str(name)


def _add_part(report: Report, part: dict[str, Any]) -> None:
    if part["classes"]:
        report.classes(part["classes"], COLUMNS)
    nodata = (
        f", and {figure(part, 'nodata_hectares', HECTARES)} are nodata" if part["nodata_hectares"] else ""
    )
    report.paragraph(f"{figure(part, 'mapped_hectares', HECTARES)} hectares are mapped{nodata}.")


def _report(job: Job, areas: dict[str, Any]) -> Report:
    land = job.raster("INPUT")
    report = Report(f"Areas of {land.name()}", land, job.warnings)
    zones = areas.get("zones", [])
    if len(zones) > MOST_ZONES_SHOWN:
        report.paragraph(
            f"These are the first {MOST_ZONES_SHOWN} of {len(zones):,} zones. The table has all."
        )
    for zone in zones[:MOST_ZONES_SHOWN]:
        report.heading(f"Zone {zone['zone']}{PLACES[zone['zone_on_map']]}")
        _add_part(report, zone)
    if "classes" in areas:
        _add_part(report, areas)
    if "matrix" in areas:
        report.paragraph(
            f"The overall accuracy is {figure(areas, 'overall_accuracy', PERCENT)}. Intervals are 95%."
        )
        report.heading("Points by map (rows) and label (columns)")
        report.matrix(areas["classes"], areas["matrix"])
    return report


class Areas(Algorithm):
    title = "Report areas"
    keywords = "hectares zonal statistics accuracy olofsson"
    help = """Measures the hectares of each class of a land-cover map or a live layer. They are true areas
    on the ground, in any coordinate system. The result is a table, and a report in the Results Viewer.

    With zones, such as parcels, each polygon is measured by itself.

    With the labelled points of “Draw a sample to label”, the hectares are also adjusted for the map's
    errors, and come with accuracies and 95% intervals. That is for the whole map, not for zones."""

    def declare(self) -> None:
        points = [QgsProcessing.SourceType.TypeVectorPoint]
        self.add(
            parameters.raster("Land cover"),
            parameters.polygons("ZONES", "Zones"),
            parameters.field("ZONE_FIELD", "Field that names a zone", "ZONES"),
            QgsProcessingParameterFeatureSource("REFERENCE", "Labelled sample", points, optional=True),
            QgsProcessingParameterFeatureSink(
                "OUTPUT", "Areas", QgsProcessing.SourceType.TypeVector, optional=True
            ),
            parameters.report("Report of areas"),
        )
        self.add_advanced(
            parameters.field("REFERENCE_FIELD", "Field with the sample's labels", "REFERENCE"),
            parameters.class_file(),
        )
        self.addOutput(QgsProcessingOutputNumber("MAPPED_HECTARES", "Mapped hectares"))

    def perform(self, job: Job) -> Results:
        flags = job.flags("ZONES", "ZONE_FIELD", "REFERENCE", "REFERENCE_FIELD", "CLASSES")
        areas = json.loads(
            job.run("areas", job.argument("INPUT"), *flags, "--json", stages={"Measuring": (0, 99)})
        )
        for entry in areas.get("classes", []):
            job.feedback.pushInfo(f"{entry['name']}: {figure(entry, 'hectares', HECTARES)} ha")
        results = {"OUTPUT": _write_table(job, areas), "MAPPED_HECTARES": areas.get("mapped_hectares")}
        if path := job.destination("REPORT"):
            _report(job, areas).save(path)
            results["REPORT"] = path
        return results
