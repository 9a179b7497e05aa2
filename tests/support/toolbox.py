"""Running the toolbox's algorithms in this process's QGIS, and layers to give them."""

import os
import sys
from pathlib import Path

import numpy as np
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

from support import rasters, results
from support.build import SAMPLE
from support.qgis_process import PLUGINS

TEMPORARY = "TEMPORARY_OUTPUT"
NAMES = {1: "wood", 2: "=lawn", 3: "<b>étang"}
PIXEL_HECTARES = (0.4 / results.UTM_SCALE) ** 2 / 1e4


def start(profile):
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(profile)
    application = QgsApplication([], True)
    application.initQgis()
    sys.path += [str(Path(application.pkgDataPath(), "python/plugins")), str(PLUGINS)]
    import frednet
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.initialize()
    plugin = frednet.classFactory(None)
    plugin.initGui()
    return application, plugin


class Feedback(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.shares, self.warnings, self.commands = [], [], []
        self.progressChanged.connect(self.shares.append)

    def pushWarning(self, text):
        self.warnings.append(text)

    def pushCommandInfo(self, text):
        self.commands.append(text)


def context():
    made = QgsProcessingContext()
    made.setProject(QgsProject.instance())
    return made


def algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"frednet:{name}")


def run(name, feedback=None, **parameters):
    import processing

    return processing.run(f"frednet:{name}", parameters, feedback=feedback or Feedback(), context=context())


def run_and_load(name, feedback=None, **parameters):
    """The results, and the layers that came into the project."""
    import processing

    before = QgsProject.instance().mapLayers()
    outcome = processing.runAndLoadResults(f"frednet:{name}", parameters, feedback or Feedback(), context())
    return outcome, [layer for key, layer in QgsProject.instance().mapLayers().items() if key not in before]


def added(layer):
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer)


def raster(path):
    return added(QgsRasterLayer(str(path), Path(path).stem))


def imagery(name="ortho.tif", side=128, **properties):
    """Real pixels, at the default model's resolution."""
    return rasters.write(Path(name).absolute(), rasters.read(str(SAMPLE))[:, :side, :side], **properties)


def stripes(name="land.tif", **properties):
    """100 x 100 pixels: 50 columns of class 1, 30 of 2 and 20 of 3."""
    values = np.tile(np.repeat(np.uint8([1, 2, 3]), [50, 30, 20]), (100, 1))
    return results.class_raster(Path(name).absolute(), values, NAMES, **properties)


def polygon(*corners):
    return f"POLYGON({results.box(*corners)})"


def draw(layer, shape, *values):
    """Leaves the edit unsaved."""
    layer.startEditing()
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt(shape))
    feature.setAttributes(list(values))
    assert layer.addFeature(feature)


def scratch(field, shapes):
    """A memory layer with unsaved polygons. `shapes` has the corners in pixels, and the field's value."""
    layer = added(QgsVectorLayer(f"Polygon?crs=EPSG:{rasters.UTM}&field={field}", "drawn", "memory"))
    for corners, value in shapes:
        draw(layer, polygon(*corners), value)
    return layer


def legend(layer):
    return [entry.label for entry in layer.renderer().classes()]


def class_names(path):
    raster = rasters.gdal.Open(str(path))
    raster.GetGeoTransform()  # or GDAL 3.6 does not read the .aux.xml
    return [name for name in raster.GetRasterBand(1).GetCategoryNames() if name]


def table(layer, *fields):
    return [tuple(feature[field] for field in fields) for feature in layer.getFeatures()]


def huge_mosaic(side=100_000):
    """One sheet, enlarged by GDAL as it is read."""
    path = str(Path("huge.vrt").absolute())
    west, north = rasters.ORIGIN
    bounds = [west, north, west + 0.4 * side, north - 0.4 * side]
    rasters.gdal.Translate(path, imagery(side=700), width=side, height=side, outputBounds=bounds)
    return path


def endless(name):
    """Parameters for hours of work."""
    huge = raster(huge_mosaic())
    live = raster(
        run("live", INPUT=huge, MAX_READ="1", OUTPUT=str(Path("live.frednet").absolute()))["OUTPUT"]
    )
    labels = scratch("class:integer", [((0, 0, 10**5, 5 * 10**4), 1), ((0, 5 * 10**4, 10**5, 10**5), 2)])
    out = Path("out").absolute()
    out.mkdir()
    return {
        "areas": {"INPUT": live, "OUTPUT": f"{out}/areas.csv"},
        "batch": {"INPUT": [huge], "OUTPUT": str(out)},
        "evaluate": {"INPUT": live, "LABELS": labels, "REPORT": f"{out}/scores.html"},
        "map": {"INPUT": huge, "OUTPUT": f"{out}/map.tif"},
        "polygons": {"INPUT": live, "OUTPUT": f"{out}/map.gpkg"},
        "sample": {"INPUT": live, "OUTPUT": f"{out}/points.gpkg"},
        "train": {"INPUT": huge, "LABELS": labels, "OUTPUT": f"{out}/.frednet"},
    }[name]


def view(layer, extent, size):
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputDpi(96)
    settings.setOutputSize(QSize(*size))
    settings.setExtent(extent)
    settings.setBackgroundColor(QColor("white"))
    return settings


def colours_drawn(layer, extent, size=(64, 64)):
    """Those of the view's top left corner."""
    job = QgsMapRendererSequentialJob(view(layer, extent, size))
    job.start()
    job.waitForFinished()
    image = job.renderedImage()
    return {image.pixelColor(x, y).name() for x in range(64) for y in range(64)}
