"""Gives vector layers and extents names under which the command sees them as QGIS does."""

import re
from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from .command import Cancelled

ID = "frednet_id"


def fields_like(description: str) -> QgsFields:
    """From text such as "a:integer b:string", since the types' constants differ between Qt 5 and 6."""
    fields = "&".join(f"field={each}" for each in description.split())
    return QgsVectorLayer(f"None?{fields}", "", "memory").fields()


def is_whole(definition: object) -> bool:
    """Whether a parameter's value asks for all of its layer's features."""
    return not isinstance(definition, QgsProcessingFeatureSourceDefinition) or not (
        definition.selectedFeaturesOnly
        or definition.featureLimit != -1
        or getattr(definition, "filterExpression", "")  # from QGIS 3.32
    )


def stored_name(layer: QgsVectorLayer) -> str | None:
    """None unless the layer's file holds just what QGIS shows."""
    provider = layer.dataProvider()
    if layer.providerType() != "ogr" or layer.isEditable() or provider.encoding().upper() != "UTF-8":
        return None
    parts = {
        key: value
        for key, value in QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).items()
        if value
    }
    same = (
        set(parts) <= {"path", "layerName"}
        and not layer.subsetString()
        and layer.crs() == provider.crs()
        and layer.fields().names() == provider.fields().names()
        and Path(parts["path"]).is_file()
        # Without a layer's name, QGIS takes the first, and the command the only one.
        and ("layerName" in parts or provider.subLayerCount() <= 1)
    )
    if not same:
        return None
    return str(Path(parts["path"]).absolute()) + (
        f"|layername={parts['layerName']}" if "layerName" in parts else ""
    )


def write(
    path: str,
    name: str,
    fields: QgsFields,
    crs: QgsCoordinateReferenceSystem,
    features: Iterable[QgsFeature],
    shape: QgsWkbTypes.Type = QgsWkbTypes.Type.Unknown,
) -> str:
    """Writes a GeoPackage, and returns its path."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.fileEncoding = "GPKG", "UTF-8"
    options.layerName = re.sub(r"^(\W|gpkg|sqlite_)+", "", name) or "layer"  # as the format demands
    if ID in fields.names():
        options.layerOptions = [f"FID={ID}", "GEOMETRY_NAME=frednet_geometry"]
    writer = QgsVectorFileWriter.create(path, fields, shape, crs, QgsCoordinateTransformContext(), options)
    created = writer.hasError() == QgsVectorFileWriter.WriterError.NoError
    if not (created and all(map(writer.addFeature, features))):
        raise QgsProcessingException(f"Cannot write “{name}” to {path}: {writer.errorMessage()}")
    del writer  # closes the file
    return path


def _temporary() -> str:
    return str(QgsProcessingUtils.generateTempFilename("layer.gpkg"))


def datum_shift(
    own: QgsCoordinateReferenceSystem,
    wanted: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> QgsCoordinateTransform | None:
    """There are many ways from one datum to another, and polygons were drawn by the project's."""
    differ = own.isValid() and wanted.isValid() and own.geographicCrsAuthId() != wanted.geographicCrsAuthId()
    return QgsCoordinateTransform(own, wanted, context) if differ else None


def copy_of(
    source: QgsProcessingFeatureSource, shift: QgsCoordinateTransform | None, feedback: QgsProcessingFeedback
) -> str:
    """The features keep their ids, which name zones and points in results and messages."""
    fields = fields_like(f"{ID}:long")
    kept = [
        i
        for i, field in enumerate(source.fields())
        if fields.lookupField(field.name()) < 0 and fields.append(field)
    ]

    def features() -> Iterable[QgsFeature]:
        # A ring that crosses itself, as hand-drawn ones do, is no trouble to the command.
        unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        for feature in source.getFeatures(QgsFeatureRequest(), unchecked):
            if feedback.isCanceled():
                raise Cancelled
            if shift is not None:
                shape = feature.geometry()
                shape.transform(shift)
                feature.setGeometry(shape)
            values = feature.attributes()
            feature.setFields(fields, False)
            feature.setAttributes([feature.id(), *(values[i] for i in kept)])
            yield feature

    crs = source.sourceCrs() if shift is None else shift.destinationCrs()
    try:
        return write(_temporary(), source.sourceName(), fields, crs, features())
    except QgsCsException as error:
        raise QgsProcessingException(f"Cannot reproject “{source.sourceName()}”: {error}") from error


def outline_of(extent: QgsGeometry, crs: QgsCoordinateReferenceSystem) -> str:
    feature = QgsFeature()
    feature.setGeometry(extent)
    return write(_temporary(), "extent", QgsFields(), crs, [feature])
