"""Gives a raster layer a name under which the command sees it as QGIS does."""

import hashlib
import os
from pathlib import Path
from xml.etree import ElementTree

from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsRasterLayer,
)


def _added_nodata(layer: QgsRasterLayer) -> float | None:
    """What the layer's Transparency tab adds."""
    provider = layer.dataProvider()
    ranges = [each for band in range(1, layer.bandCount() + 1) for each in provider.userNoDataValues(band)]
    values = {end for each in ranges for end in (each.min(), each.max())}
    own = _own_nodata(layer)
    if len(values) > 1 or (values - {own} and own is not None and layer.bandCount() > 1):
        raise QgsProcessingException(
            f"“{layer.name()}” has several nodata values, and FreDNet takes one: see its Transparency tab."
        )
    return next(iter(values - {own}), None)


def _own_nodata(layer: QgsRasterLayer) -> float | None:
    provider = layer.dataProvider()
    used = provider.sourceHasNoDataValue(1) and provider.useSourceNoDataValue(1)
    return float(provider.sourceNoDataValue(1)) if used else None


def _changes(layer: QgsRasterLayer) -> list[str]:
    """The layer's own settings, as flags of gdal_translate."""
    provider, flags = layer.dataProvider(), []
    if layer.crs().isValid() and layer.crs() != provider.crs():
        flags += ["-a_srs", layer.crs().toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)]
    if (added := _added_nodata(layer)) is not None:
        own = _own_nodata(layer)
        flags += ["-a_nodata", repr(added if own is None else own)]
    elif provider.sourceHasNoDataValue(1) and _own_nodata(layer) is None:
        flags += ["-a_nodata", "none"]
    return flags


def _virtual_copy(
    layer: QgsRasterLayer, name: str, options: list[str], flags: list[str], folder: Path | None
) -> bytes:
    source = gdal.OpenEx(name, gdal.OF_RASTER, open_options=options)
    copy = gdal.Translate("", source, options=["-of", "VRT", *flags]) if source else None
    if copy is None:
        raise QgsProcessingException(f"Cannot read “{layer.name()}”: {gdal.GetLastErrorMsg()}")
    root = ElementTree.fromstring(copy.GetMetadata("xml:VRT")[0])
    if (added := _added_nodata(layer)) is not None and _own_nodata(layer) is not None:
        # A source skips this value, which leaves the band's own nodata there.
        for element in [*root.iter("SimpleSource"), *root.iter("ComplexSource")]:
            element.tag = "ComplexSource"
            for earlier in element.findall("NODATA"):
                element.remove(earlier)
            ElementTree.SubElement(element, "NODATA").text = repr(added)
    for element in root.iter("SourceFilename"):
        # So that a project can move with its imagery.
        if folder and (file := Path(element.text or "")).is_file() and file.is_relative_to(folder.parent):
            element.text, element.attrib["relativeToVRT"] = os.path.relpath(file, folder), "1"
    return bytes(ElementTree.tostring(root, encoding="utf-8"))


def gdal_name(layer: QgsRasterLayer, copy_at: Path | None = None) -> str:
    """A layer whose coordinate system, nodata or open options were set in QGIS becomes a VRT."""
    registry = QgsProviderRegistry.instance()
    parts = registry.decodeUri("gdal", layer.source())
    if layer.providerType() != "gdal" or parts.get("authcfg"):
        raise QgsProcessingException(
            f"“{layer.name()}” is not a raster that GDAL opens by itself: it comes from a web service "
            "or a database, or needs a stored login. Save the area that you need as a GeoTIFF, with "
            "Export > Save As in the layer's menu, and use that."
        )
    options = parts.pop("openOptions", [])
    name = str(registry.encodeUri("gdal", parts) if options else layer.source())
    if Path(name).exists():
        name = str(Path(name).absolute())
    flags = _changes(layer)
    if not flags and not options:
        return name
    text = _virtual_copy(layer, name, options, flags, copy_at.absolute().parent if copy_at else None)
    if copy_at is None:
        # A batch that resumes must find the same file, with the same time.
        folder = Path(QgsApplication.qgisSettingsDirPath(), "frednet", hashlib.sha256(text).hexdigest()[:16])
        copy_at = folder / f"{Path(parts['path']).stem}.vrt"
        folder.mkdir(parents=True, exist_ok=True)
    if not copy_at.exists() or copy_at.read_bytes() != text:
        copy_at.write_bytes(text)
    return str(copy_at)
