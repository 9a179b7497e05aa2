"""A run's report.html"""

import base64
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser

import numpy as np
from osgeo import gdal

from support import models, rasters, scoring
from support.prepared_runs import UNLABELLED, blocky_labels, prepare, record_history

ODD_NAMES = ['<b>&"', "=1+1", "</style><script>'", "forêt 100%s", "absent"]


class Report(HTMLParser):
    def __init__(self, run, *model):
        super().__init__()
        run.probe("report", *model)
        self.source = (run.folder / "report.html").read_text()
        self.text, self.open, self.elements = "", [], []
        self.feed(self.source)
        assert not self.open
        assert not re.search(r"\b(nan|inf|null)\b", re.sub('base64,[^"]*', "", self.source), re.IGNORECASE)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.text += "|" * (tag == "td")
        if tag not in ("meta", "img"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def pictures(self, description):
        for image in self.all("img"):
            if image["alt"] == description:
                png = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))
                gdal.FileFromMemBuffer("/vsimem/picture.png", png)
                yield rasters.read("/vsimem/picture.png")


def small_scene(seed=0):
    return models.texture(3, 130, 200, seed), blocky_labels(130, 200, classes=4, seed=seed)


def test_a_finished_run(model):
    run = prepare([small_scene(), small_scene(1)], ODD_NAMES, folder="<run>")
    record_history(run, [np.eye(5, dtype=int) + epoch for epoch in range(3)], best=2)
    run.query("UPDATE scenes SET name = '<u>' || name")
    run.query("INSERT INTO settings VALUES ('images', '<u>'), ('set a', 1), ('set b', 2), ('aoi', '')")
    run.query("INSERT INTO ignored_labels VALUES ('<u>', 1234567)")
    run.probe("test", model.path, 2)
    report = Report(run, model.path)

    each, overall = scoring.matrix_scores(run.confusion("test", 2))
    assert f"{overall['miou']:.1%}mIoU" in report.text and "Scores on the test part" in report.text
    for index, name in enumerate(ODD_NAMES[:4]):
        pixels = run.confusion("test", 2)[index].sum()
        scores = "|".join(f"{100 * each[key][index]:.1f}" for key in ("precision", "recall", "f1", "iou"))
        assert f"|{name}|{index + 1}|{pixels:,}|{scores}|" in report.text.replace("<0.1", "0.0")
    assert "means over the 4 classes that this part holds. They leave out absent." in report.text
    assert "|<u>|1,234,567" in report.text and "<u>scene 1" in report.text and "<run>" in report.text
    assert "|--images|<u>\n|--set|a 1, b 2\n" in report.text and "--aoi" not in report.text
    assert not any(report.all(tag) for tag in ("u", "run", "script", "link"))
    assert not re.search(r"https?:|url\(|@import", report.source)
    assert len(report.all("svg")) == 4 and len(report.all("img")) == 8 * 3 + 2


def test_the_best_and_worst_patches_show_image_labels_and_prediction(colour_model):
    """Patch i is wrong in its first 5 i rows; the last is a sliver, and wrong throughout."""
    classes = np.tile(np.arange(128, dtype=np.uint8) // 64, (64, 7))[:, 32 : 32 + 12 * 64 + 4]
    pixels = np.stack([np.where(classes == band, 200, 9) for band in range(3)]).astype(np.uint8)
    labels = np.where(np.arange(64)[:, None] < 5 * (np.arange(classes.shape[1]) // 64), 2, classes).astype(
        np.uint8
    )
    labels[-1], labels[:, -4:] = UNLABELLED, 2
    for split in ("test", "val"):
        run = prepare([(pixels, labels)], "rgb", split=lambda *_, part=split: part, folder=split)
        run.probe("test", colour_model.path, 1)
        report = Report(run, colour_model.path)
        places = [int(x) for x in re.findall(r"scene 0 at (\d+), 0", report.text)]
        assert places == [64 * patch for patch in (0, 1, 2, 3, 11, 10, 9, 8)]
        colors = np.array(
            [list(bytes.fromhex(row["color"][1:])) for row in run.query("SELECT * FROM classes")]
        )
        shown = zip(places, *map(report.pictures, ("image", "labels", "prediction")), strict=True)
        for x, image, labelled, predicted in shown:
            assert np.array_equal(image[:3], pixels[..., x : x + 64])
            assert np.array_equal(labelled[:3, :-1].transpose(1, 2, 0), colors[labels[:-1, x : x + 64]])
            assert not labelled[3, -1].any()
            assert (predicted[:3].transpose(1, 2, 0) == colors[classes[:, x : x + 64]]).mean() > 0.9


def test_a_prepared_run_shows_its_split_even_across_the_date_line():
    labels = np.zeros((64, 192), np.uint8)
    run = prepare([(np.full((1, 64, 192), 120, np.uint16), labels)])
    for patch, (west, east) in enumerate([(179.9, 180), (-180, -179.9), (-179.9, -179.8)], 1):
        ring = f"POLYGON(({west} 60,{east} 60,{east} 60.1,{west} 60.1,{west} 60))"
        run.query("UPDATE patches SET footprint = ? WHERE id = ?", ring, patch)
    report = Report(run)
    assert "Nothing has been trained yet" in report.text and not report.all("svg")
    assert "17 \N{MULTIPLICATION SIGN} 11 km around 60.050° N, 179.950° W" in report.text
    legend = re.findall(r'#(\w+)"></i>(?:training|validation|test), 1 patch<', report.source)
    (ground,), (scene,) = report.pictures("the parts on the ground"), report.pictures("the parts of a scene")
    for third, color in enumerate(map(bytes.fromhex, legend)):
        on_ground, in_scene = (
            p[:3, p.shape[1] // 2, p.shape[2] * (2 * third + 1) // 6] for p in (ground, scene)
        )
        assert on_ground.tobytes() == color
        assert np.abs(in_scene - (0.6 * np.array(list(color)) + 0.4 * 127)).max() < 3
    assert len(legend) == 3


def test_a_diverged_run_says_so(model):
    run = prepare([small_scene()])
    record_history(run, [np.eye(5, dtype=int)] * 2, state="diverged")
    run.query("UPDATE steps SET loss = CASE step WHEN 9 THEN 1e30 END WHERE step > 8")
    text = Report(run, model.path).text
    assert "diverged" in text and "best from before" in text and "Scores on the validation part" in text


def test_a_huge_run_gives_a_small_page():
    run = prepare([small_scene()], [f"class {i}" for i in range(254)])
    with closing(sqlite3.connect(run.folder / "frednet.sqlite")) as database:
        database.executescript("""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
            INSERT INTO scenes SELECT i, 'scene', '', '', 64, 64, 1 FROM n;
            INSERT INTO patches SELECT NULL, id, 0, 0, 64, 64, NULL, 'val' FROM scenes WHERE id""")
    record_history(run, [np.ones((254, 254), int)], steps_per_epoch=50_000)
    report = Report(run)
    assert len(report.source) < 300_000
    assert (
        "the 24 largest classes" in report.text and len(list(report.pictures("the parts of all scenes"))) == 1
    )


def test_the_labels_of_a_long_run_fit_their_charts():
    run = prepare([small_scene()], ODD_NAMES)
    record_history(run, [np.eye(5, dtype=int)], steps_per_epoch=10)
    run.query("UPDATE steps SET step = step * 100000, rate = 0.00024")
    labels = re.findall(r'<text x="([\d.]+)" y="[\d.]+"( text-anchor="end")?>([^<]*)', Report(run).source)
    assert {"1000000", "0.00025"} <= {text for _, _, text in labels}
    for x, ends_there, text in labels:
        width = 7.7 * len(text)  # a digit of DejaVu Sans, which is wide, at 12 pixels
        right = float(x) + (0 if ends_there else width / 2)
        assert width <= right <= 520
