"""Every algorithm in qgis_process, each on what the one before has made."""

import csv
import json
from pathlib import Path

import pytest

from support import build, qgis_process, rasters, results, toolbox


@pytest.mark.skipif(not qgis_process.PROGRAM, reason="qgis_process is not installed")
def test_from_polygons_to_hectares(here):
    env = qgis_process.enable_toolbox(here.parent / "profile")

    def process(name, **parameters):
        output = build.run(*qgis_process.command(name, **parameters), env=env).stdout
        return json.loads(output)["results"]

    assert (
        results.rows(process("labels", NAMES="dry,wet", CRS="EPSG:4326", OUTPUT="new.gpkg")["OUTPUT"]) == []
    )
    ortho = toolbox.imagery(side=256)
    shapes = [toolbox.polygon(0, 32 * i, 256, 32 * (i + 1)) for i in range(8)]
    labels = results.features("labels.gpkg", shapes, {"class": ["dry", "wet"] * 4})
    brief = {"EPOCHS": 1, "SET": "epoch-steps=2,batch=2,crop=64", "ADD_LIVE": "false"}
    model = process("train", INPUT=ortho, LABELS=labels, OUTPUT="run", **brief)["MODEL"]
    land = process("map", INPUT="ortho.tif", MODEL=model, OUTPUT="map.tif")["OUTPUT"]
    expected = rasters.classes(ortho, MODEL=model)
    rasters.assert_same(rasters.read(land), expected)
    live = process("live", INPUT=ortho, MODEL=model, MAX_READ=1, OUTPUT="map.frednet")["OUTPUT"]
    rasters.assert_same(rasters.read(live), expected)
    mosaic = process("batch", INPUT=ortho, MODEL=model, OUTPUT="maps")["MOSAIC"]
    assert process("evaluate", INPUT=mosaic, LABEL_RASTER=land, REPORT="scores.html")["OA"] == 1
    zones = process("polygons", INPUT=land, OUTPUT="map.gpkg")["OUTPUT"]
    assert len(results.rows(process("sample", INPUT=land, POINTS=20, OUTPUT="points.gpkg")["OUTPUT"])) == 20
    areas = process("areas", INPUT=live, ZONES=zones, OUTPUT="areas.csv", REPORT="areas.html")
    rows = csv.DictReader(Path(areas["OUTPUT"]).read_text().splitlines())
    assert sum(int(row["pixels"]) for row in rows) == 256**2
    assert "Areas of map" in Path(areas["REPORT"]).read_text()
