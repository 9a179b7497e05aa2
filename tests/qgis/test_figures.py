"""frednet:areas, sample and evaluate, and the kinds of vector layer that all algorithms take."""

import csv
from pathlib import Path

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsField,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterRange,
    QgsVectorLayer,
)

from support import rasters, results, toolbox
from support.toolbox import NAMES, PIXEL_HECTARES, TEMPORARY, added, polygon, raster, run, run_and_load, table

WEST, EAST = (0, 0, 10, 10), (90, 0, 100, 20)
BOTH = [("west", 1, 100), ("east", 3, 200)]


@pytest.fixture
def land():
    return raster(toolbox.stripes())


def stored_zones(name="zones.gpkg", driver="GPKG", **options):
    path = str(Path(name).absolute())
    return results.features(
        path, [polygon(*WEST), polygon(*EAST)], {"name": ["west", "east"]}, driver=driver, **options
    )


def measured(land, zones, **parameters):
    return table(
        run("areas", INPUT=land, ZONES=zones, OUTPUT=TEMPORARY, **parameters)["OUTPUT"],
        "zone",
        "value",
        "pixels",
    )


def test_areas_come_as_a_table_and_a_report(land):
    outcome, (layer,) = run_and_load("areas", INPUT=land, OUTPUT=TEMPORARY, REPORT=TEMPORARY)
    assert table(layer, "name", "hectares") == [
        (name, pytest.approx(pixels * PIXEL_HECTARES, abs=1e-6))
        for name, pixels in zip(NAMES.values(), [5000, 3000, 2000], strict=True)
    ]
    assert outcome["MAPPED_HECTARES"] == pytest.approx(10**4 * PIXEL_HECTARES, abs=1e-6)
    page = Path(outcome["REPORT"]).read_text()
    assert "&lt;b&gt;étang</td><td>0.0320</td><td>20.0%" in page
    assert toolbox.algorithm("areas").hasHtmlOutputs()


def test_a_name_is_no_formula_in_a_csv(land, here):
    run("areas", INPUT=land, OUTPUT=str(here / "areas.csv"))
    assert [row["name"] for row in csv.DictReader(Path("areas.csv").read_text().splitlines())] == [
        "wood",
        "'=lawn",
        "<b>étang",
    ]


def test_nodata_that_is_added_in_qgis_joins_the_maps_own():
    land = raster(toolbox.stripes(nodata=3))
    land.dataProvider().setUserNoDataValue(1, [QgsRasterRange(2, 2)])
    assert run("areas", INPUT=land)["MAPPED_HECTARES"] == pytest.approx(5000 * PIXEL_HECTARES, abs=1e-6)
    land.dataProvider().setUseSourceNoDataValue(1, False)
    assert run("areas", INPUT=land)["MAPPED_HECTARES"] == pytest.approx(7000 * PIXEL_HECTARES, abs=1e-6)


def test_a_plain_layer_in_another_system_is_read_where_it_is(land):
    path, feedback = stored_zones(system=4326), toolbox.Feedback()
    zones = added(QgsVectorLayer(f"{path}|layername=features", "zones"))
    assert measured(land, zones, feedback=feedback) == BOTH
    assert "zones.gpkg|layername=features" in feedback.commands[0]
    assert measured(land, zones, ZONE_FIELD="fid") == [("1", 1, 100), ("2", 3, 200)]


@pytest.mark.parametrize(("name", "driver"), [("zones.gpkg", "GPKG"), ("zones.shp", "ESRI Shapefile")])
def test_selections_filters_and_unsaved_edits_count(land, name, driver):
    zones = added(QgsVectorLayer(stored_zones(name, driver), "zones"))
    first, second = (feature.id() for feature in zones.getFeatures())
    selection = QgsProcessingFeatureSourceDefinition(zones.id(), True)
    with pytest.raises(QgsProcessingException, match="none are selected"):
        measured(land, selection)
    zones.selectByIds([second])
    assert measured(land, zones) == BOTH
    assert table(
        run("areas", INPUT=land, ZONES=selection, OUTPUT=TEMPORARY)["OUTPUT"], "zone_id", "zone"
    ) == [(second, "east")]
    zones.setSubsetString("name = 'west'")
    assert table(run("areas", INPUT=land, ZONES=zones, OUTPUT=TEMPORARY)["OUTPUT"], "zone_id", "zone") == [
        (first, "west")
    ]
    zones.setSubsetString("")
    toolbox.draw(zones, polygon(50, 0, 55, 5), *[None] * (driver == "GPKG"), "new")
    zones.deleteFeature(first)
    assert sorted(measured(land, zones)) == [("east", 3, 200), ("new", 2, 25)]


def test_a_virtual_field_and_a_system_that_are_set_in_qgis_count(land):
    zones = added(QgsVectorLayer(stored_zones(system=32632, drawn_in=32632), "zones"))
    zones.setCrs(QgsCoordinateReferenceSystem(f"EPSG:{rasters.UTM}"))
    assert measured(land, zones) == BOTH
    zones = added(QgsVectorLayer(stored_zones("more.gpkg"), "zones"))
    loud = QgsField(zones.fields().field("name"))
    loud.setName("loud")
    zones.addExpressionField("upper(name)", loud)
    assert measured(land, zones, ZONE_FIELD="loud") == [("WEST", 1, 100), ("EAST", 3, 200)]


def test_the_projects_way_between_two_datums_is_taken(land):
    zones = added(QgsVectorLayer(stored_zones(system=23031, drawn_in=23031), "zones"))
    ways = QgsCoordinateTransformContext()
    ways.addCoordinateOperation(zones.crs(), land.crs(), "+proj=affine +yoff=-8")
    QgsProject.instance().setTransformContext(ways)
    assert measured(land, zones) == BOTH  # by PROJ's own choice, they lie 200 m away


def test_a_ring_that_crosses_itself_and_a_zone_off_the_map_are_measured(land):
    zones = toolbox.scratch("name:string", [((500, 0, 510, 10), "away")])
    zones.setName('(gpkg) "zones"')
    corners = ",".join(results.place(*corner) for corner in [(0, 0), (40, 20), (40, 0), (0, 20), (0, 0)])
    toolbox.draw(zones, f"POLYGON(({corners}))", "bow")
    outcome = run("areas", INPUT=land, ZONES=zones, OUTPUT=TEMPORARY, REPORT=TEMPORARY)
    assert {zone: pixels or 0 for zone, pixels in table(outcome["OUTPUT"], "zone", "pixels")} == {
        "away": 0,
        "bow": 400,
    }
    assert "Zone away (not on the map)" in Path(outcome["REPORT"]).read_text()


def test_a_sample_with_unsaved_labels_adjusts_the_areas(land, here):
    parameters = {"INPUT": land, "POINTS": 30, "OUTPUT": str(here / "points.gpkg")}
    _, (points,) = run_and_load("sample", **parameters)
    field = points.fields().lookupField("reference")
    assert points.featureCount() == 30
    assert points.editorWidgetSetup(field).type() == "ValueMap"
    points.startEditing()
    for point in points.getFeatures():
        points.changeAttributeValue(point.id(), field, str(min(point["map_value"], 2)))
    outcome = run("areas", INPUT=land, REFERENCE=points, OUTPUT=TEMPORARY, REPORT=TEMPORARY)
    adjusted = [row[0] / PIXEL_HECTARES for row in table(outcome["OUTPUT"], "adjusted_hectares")]
    assert adjusted == pytest.approx([5000, 5000, 0], abs=0.1)
    assert "overall accuracy is 80.0% ± 0.0%" in Path(outcome["REPORT"]).read_text()
    assert points.commitChanges()
    with pytest.raises(QgsProcessingException, match="exists"):
        run("sample", **parameters)


@pytest.mark.parametrize(("field", "labels"), [("kind:string", ["wood", "=lawn"]), ("kind:integer", [1, 2])])
def test_a_map_is_scored_against_names_or_numbers(land, field, labels):
    reference = toolbox.scratch(field, zip([(0, 0, 60, 10), (60, 0, 80, 10)], labels, strict=True))
    outcome = run("evaluate", INPUT=land, LABELS=reference, LABEL_FIELD="kind", REPORT=TEMPORARY)
    assert outcome["OA"] == pytest.approx(7 / 8)
    assert outcome["MIOU"] == pytest.approx((5 / 6 + 2 / 3) / 2)
    assert "Overall accuracy: 87.5%" in Path(outcome["REPORT"]).read_text()


def test_a_map_is_scored_against_a_raster_and_needs_some_reference(land):
    assert run("evaluate", INPUT=land, LABEL_RASTER=toolbox.stripes("same.tif"), ERODE=2)["MIOU"] == 1
    with pytest.raises(QgsProcessingException, match="Choose “Reference polygons” or “Reference raster"):
        run("evaluate", INPUT=land)
