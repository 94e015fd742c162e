"""The report, in a real browser."""

import base64
import json

import cv2
import numpy as np
import pytest

import geodetect
from geodetect import scan
from geodetect.errors import OutputError, UsageError
from tests.inventories.scenes import review, scene
from tests.report.browser import start_chromium
from tests.results.test_register import write_register
from tests.scanning.shapes import ShapeDetector, draw, save

HOSTILE = "</script><script>document.title='run'</script><img src=x>"
BOXES = [(20, 50, 29, 90), (100, 50, 200, 90), (250, 50, 280, 90)]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    scene(folder / "in/2023-05-01.tif", BOXES[:2])
    scene(folder / "in/2024-05-01.tif", BOXES)
    (folder / "in/broken.tif").write_bytes(b"")
    sites = {"<script>": (150, 70), HOSTILE: (50_000, 0), "=1+1": None}
    scores = {"thing": {"truths": 40, "ap50": 0.81, "precision": 0.72, "recall": 0.63}}
    options = {"model": ShapeDetector(scores=scores, terms="<b>Research</b> only."), "report": folder / "report.html"}
    with pytest.warns(UserWarning, match="failed"):
        geodetect.inventory(folder / "in", register=write_register(folder / "sites.csv", **sites), **options)
    return folder / "report.html"


def find(browser, selector):
    return browser.find_element("css selector", selector)


def column(browser, table, heading):
    return browser.execute_script(
        """const [table, heading] = arguments;
        const index = [...document.querySelectorAll(`#${table} th`)].findIndex((cell) => cell.textContent === heading);
        return [...document.querySelectorAll(`#${table} tbody tr`)].map((row) => row.children[index].textContent);""",
        table,
        heading,
    )


def sort_by(browser, heading):
    browser.find_element("xpath", f"//section[@id='finds']//th/button[.='{heading}']").click()


def totals(browser):
    items = (item.text.split("\n") for item in browser.find_elements("css selector", "#totals li"))
    return {name: value for value, name in items}


def picture(browser, number=0):
    source = browser.find_elements("css selector", "#finds td img")[number].get_attribute("src")
    return cv2.imdecode(np.frombuffer(base64.b64decode(source.partition(",")[2]), np.uint8), cv2.IMREAD_GRAYSCALE)


def test_it_makes_no_request_and_logs_no_error(browser, report):
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(report.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in urls if not url.startswith("data:")] == [report.as_uri()]
    assert browser.get_log("browser") == []


def test_names_stay_text(browser, report):
    browser.get(report.as_uri())
    assert column(browser, "register", "name") == ["<script>", HOSTILE, "=1+1"]
    assert browser.title == "thing"
    assert len(browser.find_elements("tag name", "script")) == 2
    assert "<b>Research</b> only." in find(browser, "#model").text


def test_it_says_what_was_found_seen_and_failed(browser, report):
    browser.get(report.as_uri())
    expected = {"found": "3", "scenes": "2", "km² scanned": "0.16", "sites: not covered": "1", "failed scenes": "1"}
    assert totals(browser).items() >= expected.items()
    assert column(browser, "register", "status") == ["detected", "not covered", "no coordinates"]
    assert (column(browser, "dates", "date"), column(browser, "dates", "count")) == (
        ["2023-05-01", "2024-05-01"],
        ["2", "3"],
    )
    assert "broken.tif cannot be opened" in column(browser, "failures", "error")[0]
    assert "thing 40 0.72 0.63 0.81" in find(browser, "#model").text
    assert picture(browser)[96, 96] > 200 > picture(browser)[5, 5]
    assert browser.execute_script("return [...document.images].map((image) => image.naturalWidth)") == [192] * 3


def test_sorting_and_filtering(browser, report):
    browser.get(report.as_uri())
    sort_by(browser, "width (m)")
    assert column(browser, "finds", "width (m)") == ["9", "30", "100"]
    sort_by(browser, "width (m)")
    assert column(browser, "finds", "width (m)") == ["100", "30", "9"]
    whole_map = find(browser, "canvas").screenshot_as_png
    find(browser, "#finds option[value=unregistered]").click()
    assert column(browser, "finds", "width (m)") == ["30", "9"]
    assert find(browser, "canvas").screenshot_as_png != whole_map
    find(browser, "#finds input").send_keys("2024-05")
    assert column(browser, "finds", "width (m)") == ["30"]


def test_a_point_on_the_map_leads_to_its_row(browser, tmp_path, detector):
    from selenium.webdriver.support.wait import WebDriverWait

    scan(scene(tmp_path / "a.tif", [BOXES[0], (190, 190, 210, 210)]), model=detector, report=tmp_path / "a.html")
    browser.get((tmp_path / "a.html").as_uri())
    find(browser, "canvas").click()  # in its middle
    assert " 20 20 " in WebDriverWait(browser, 10, 0.1).until(lambda _: find(browser, "tr.chosen")).text


def test_ten_thousand_finds(browser, tmp_path, detector):
    boxes = [(x, y, x + 5, y + 5) for x in range(2, 800, 8) for y in range(2, 800, 8)]
    scan(save(tmp_path / "a.tif", draw(802, 802, boxes)), model=detector, report=tmp_path / "a.html")
    assert (tmp_path / "a.html").stat().st_size < 25e6
    browser.get((tmp_path / "a.html").as_uri())
    assert find(browser, "#finds .shown").text == "1 to 100 of 10,000"
    sort_by(browser, "id")
    sort_by(browser, "id")
    find(browser, "#finds .next").click()
    assert column(browser, "finds", "id") == [str(number) for number in range(9900, 9800, -1)]
    assert len(browser.find_elements("css selector", "#finds img")) == 100


def test_changes_show_both_dates(browser, tmp_path, detector):
    for name, boxes in (("before", BOXES[1:]), ("after", BOXES[2:])):
        geodetect.scan(scene(tmp_path / f"{name}.tif", boxes), model=detector, output=tmp_path / f"{name}.gpkg")
    geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg", report=tmp_path / "a.html")
    browser.get((tmp_path / "a.html").as_uri())
    assert column(browser, "finds", "change") == ["gone", "unchanged"]
    assert picture(browser, 0)[96, 96] > 200 > picture(browser, 1)[96, 96]

    (tmp_path / "before.tif").unlink()
    geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg", report=tmp_path / "b.html")
    browser.get((tmp_path / "b.html").as_uri())
    assert column(browser, "finds", "before") == ["no picture"] * 2


def test_aircraft_of_several_dates_are_never_summed(browser, tmp_path, aircraft):
    scenes = [scene(tmp_path / "2024-05-01.tif", BOXES), scene(tmp_path / "2024-06-01.tif", BOXES[:1])]
    geodetect.inventory(scenes, model=aircraft, report=tmp_path / "a.html")
    browser.get((tmp_path / "a.html").as_uri())
    shown = {name: value for name, value in totals(browser).items() if "found" in name}
    assert shown == {"found, 2024-05-01": "3", "found, 2024-06-01": "1"}


def test_changes_show_the_scenes_as_their_scans_read_them(browser, tmp_path, detector):
    for name, boxes in (("before", BOXES[1:2]), ("after", [])):
        pixels = draw(400, 400, boxes)
        imagery = save(tmp_path / f"{name}.tif", np.stack([pixels[0] // 9, pixels[0]]), crs=None)
        geodetect.scan(imagery, model=detector, crs=32633, bands=2, output=tmp_path / f"{name}.gpkg")
    geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg", report=tmp_path / "a.html")
    browser.get((tmp_path / "a.html").as_uri())
    assert picture(browser, 0)[96, 96] > 200 > picture(browser, 1)[96, 96] > 60


def test_rejected_finds_count_nowhere_and_no_crs_is_needed(browser, tmp_path, detector):
    imagery = save(tmp_path / "a.png", draw(400, 400, BOXES), driver="PNG", crs=None, transform=None)
    options = {"model": detector, "gsd": 1, "output": tmp_path / "a.gpkg", "overwrite": True}
    scan(imagery, **options)
    review(tmp_path / "a.gpkg", {1: "rejected"})
    scan(imagery, report=tmp_path / "a.html", **options)
    browser.get((tmp_path / "a.html").as_uri())
    assert (totals(browser)["found"], column(browser, "finds", "id")) == ("2", ["2", "3"])
    assert browser.get_log("browser") == []


def test_a_report_that_cannot_be_written_is_refused_before_scanning(tmp_path, detector):
    imagery, mine = scene(tmp_path / "a.tif"), tmp_path / "mine.html"
    mine.write_text("my own page")
    for place, error in ((mine, OutputError), (tmp_path / "no/a.html", OutputError), (imagery, UsageError)):
        with pytest.raises(error):
            scan(imagery, model=detector, report=place)
    assert detector.calls == 0
    for _ in range(2):
        geodetect.inventory(imagery, model=detector, output=tmp_path / "a.gpkg", report=tmp_path / "a.html")
    with pytest.raises(OutputError, match="exists"):
        geodetect.inventory(imagery, model=detector, output=tmp_path / "a.gpkg", report=mine)
