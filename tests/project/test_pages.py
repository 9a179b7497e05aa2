"""The README and the manual: their links, and the labels that they offer to train on."""

import re
import sqlite3

from support.build import FREDNET, ROOT, SAMPLE, run


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "samples/README.md"]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^):]+)\)", prose(page))]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}"


def test_the_pictured_labels_lie_on_the_sample():
    labels = ROOT / "docs/qgis-labels.geojson"
    run(FREDNET, "train", "--images", SAMPLE, "--labels", labels, "--out", "run", "--prepare-only")
    names = [name for (name,) in sqlite3.connect("run/frednet.sqlite").execute("SELECT name FROM classes")]
    assert sorted(names) == ["building", "grass", "paved", "tree", "water"]
