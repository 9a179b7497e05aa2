"""Parameters that several algorithms have. Their keys are the command's flags."""

from typing import TypeAlias

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..job import Job

Parameter: TypeAlias = QgsProcessingParameterDefinition


def raster(label: str) -> Parameter:
    return QgsProcessingParameterRasterLayer("INPUT", label)


def polygons(key: str, label: str) -> Parameter:
    return QgsProcessingParameterFeatureSource(
        key, label, [QgsProcessing.SourceType.TypeVectorPolygon], optional=True
    )


def field(key: str, label: str, layer: str) -> Parameter:
    return QgsProcessingParameterField(key, label, parentLayerParameterName=layer, optional=True)


def text(key: str, label: str) -> Parameter:
    return QgsProcessingParameterString(key, label, optional=True)


def whole(key: str, label: str) -> Parameter:
    return QgsProcessingParameterNumber(key, label, optional=True, minValue=0)


def number(key: str, label: str, default: float | None = None) -> Parameter:
    made = QgsProcessingParameterNumber(
        key, label, QgsProcessingParameterNumber.Type.Double, default, optional=True, minValue=0
    )
    made.setMetadata({"widget_wrapper": {"decimals": 2}})
    return made


def area() -> list[Parameter]:
    return [
        QgsProcessingParameterExtent("EXTENT", "Only this extent", optional=True),
        polygons("AOI", "Only these polygons"),
    ]


def min_area() -> Parameter:
    return number("MIN_AREA", "Smallest patch, in square metres")


def class_file() -> Parameter:
    return QgsProcessingParameterFile(
        "CLASSES", "Class file", optional=True, fileFilter="Class files (*.csv *.txt *.tsv)"
    )


def overwrite() -> Parameter:
    return QgsProcessingParameterBoolean("OVERWRITE", "Replace the GeoPackage, with all that is in it", False)


def report(label: str) -> Parameter:
    return QgsProcessingParameterFileDestination("REPORT", label, "HTML files (*.html)", optional=True)


def labels(noun: str) -> list[Parameter]:
    return [
        polygons("LABELS", f"{noun} polygons"),
        field("LABEL_FIELD", "Class field", "LABELS"),
        QgsProcessingParameterRasterLayer(
            "LABEL_RASTER", f"{noun} raster, in place of polygons", optional=True
        ),
    ]


def label_details() -> list[Parameter]:
    return [
        text("BACKGROUND", "Class of all that has no label"),
        polygons("AOI", "Only the labels inside"),
        class_file(),
    ]


def labels_of(job: Job) -> tuple[str, list[str]]:
    """The labels' name, and the flags of `labels` and `label_details`."""
    key = job.one_of("LABELS", "LABEL_RASTER")
    if key is None:
        raise QgsProcessingException(f"Choose {job.label('LABELS')} or {job.label('LABEL_RASTER')}.")
    return job.argument(key), job.flags(*["LABEL_FIELD"] * (key == "LABELS"), "BACKGROUND", "AOI", "CLASSES")
