"""frednet:labels"""

from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterCrs,
    QgsProcessingParameterVectorDestination,
    QgsRendererCategory,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from .. import vectors
from ..class_names import USUAL_FIELD
from ..job import Job
from . import parameters
from .base import Algorithm, Results

BLANK_IMAGERY = (
    '<VRTDataset rasterXSize="1" rasterYSize="1">' + '<VRTRasterBand dataType="Byte"/>' * 3 + "</VRTDataset>"
)
GOLDEN_ANGLE = 137  # degrees of hue, which keep any number of colours apart


def _default_classes() -> dict[str, QColor]:
    blank = gdal.OpenEx(f"FREDNET:{BLANK_IMAGERY}", gdal.OF_RASTER, open_options=["GSD=NATIVE"])
    if blank is None:
        raise QgsProcessingException(gdal.GetLastErrorMsg())
    band = blank.GetRasterBand(1)
    names, colours = band.GetCategoryNames(), band.GetColorTable()
    return {name: QColor(*colours.GetColorEntry(value)) for value, name in enumerate(names) if name}


def _dress(layer: QgsVectorLayer, classes: dict[str, QColor]) -> None:
    categories = []
    for name, colour in classes.items():
        rgb = f"{colour.red()},{colour.green()},{colour.blue()}"
        symbol = QgsFillSymbol.createSimple({"color": f"{rgb},140", "outline_color": "255,255,255,255"})
        categories.append(QgsRendererCategory(name, symbol, name))
    categories.append(
        QgsRendererCategory(
            "", QgsFillSymbol.createSimple({"style": "diagonal_x", "outline_color": "white"}), "no class yet"
        )
    )
    layer.setRenderer(QgsCategorizedSymbolRenderer(USUAL_FIELD, categories))
    field = layer.fields().lookupField(USUAL_FIELD)
    layer.setEditorWidgetSetup(
        field, QgsEditorWidgetSetup("ValueMap", {"map": [{name: name} for name in classes]})
    )
    for key in layer.primaryKeyAttributes():
        layer.setEditorWidgetSetup(key, QgsEditorWidgetSetup("Hidden", {}))
    form = layer.editFormConfig()
    form.setReuseLastValue(field, True)
    layer.setEditFormConfig(form)


class Labels(Algorithm):
    title = "Start a layer of labels"
    keywords = "draw digitize training polygons new"
    help = """Makes an empty GeoPackage for drawing examples of your classes. Each polygon's class is chosen
    from a list, and has its colour. Start editing the layer, draw, and give it to “Train a model”.

    Without names, the classes are those of the default model. A class with one of its names gets its
    colour, and starts with what it knows. Any other polygon layer will do for training too."""

    def declare(self) -> None:
        self.add(
            parameters.text("NAMES", "Classes, with commas between"),
            QgsProcessingParameterCrs("CRS", "Coordinate system", "ProjectCrs"),
            QgsProcessingParameterVectorDestination(
                "OUTPUT", "Labels", QgsProcessing.SourceType.TypeVectorPolygon
            ),
        )

    def perform(self, job: Job) -> Results:
        path = job.file("OUTPUT", ".gpkg")
        if Path(path).exists():
            raise QgsProcessingException(f"{path} exists, and may hold your work: choose another name.")
        known = _default_classes()
        names = [name.strip() for name in job.text("NAMES").split(",") if name.strip()] or known
        classes = {
            name: known.get(name.lower()) or QColor.fromHsv(i * GOLDEN_ANGLE % 360, 200, 230)
            for i, name in enumerate(names)
        }
        fields, crs = (
            vectors.fields_like(f"{USUAL_FIELD}:string(0)"),
            self.parameterAsCrs(job.parameters, "CRS", job.context),
        )
        vectors.write(path, "labels", fields, crs, [], QgsWkbTypes.Type.MultiPolygon)
        layer = QgsVectorLayer(path)
        _dress(layer, classes)
        save = (
            getattr(layer, "saveStyleToDatabaseV2", None) or layer.saveStyleToDatabase
        )  # the first from 3.44
        save("labels", "", True, "")
        job.wrote(path)
        job.warn_if_temporary(path, "The layer, with all that you draw in it,")
        return {"OUTPUT": path}
