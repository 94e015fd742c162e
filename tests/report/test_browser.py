"""The report in a real browser: by mouse, finger and keyboard, on a phone, in print, and with no JavaScript."""

import json
import re

import pandas
import pytest

import geodetect
from tests.inventories.scenes import lon_lat, scene
from tests.report.browser import Page, start_chromium
from tests.scanning.shapes import ShapeDetector

HOSTILE = "</noscript></script><script>document.title='run'</script><td><img src=x> &amp;"
HOSTILE_HEADING = '</style><b>"\\'
BOXES = [(20, 50, 29, 90), (100, 50, 200, 90), (250, 50, 280, 90), (190, 190, 210, 210)]
ROW_OF_SMALL_BOXES = [(x, y, x + 4, y + 4) for x in range(10, 390, 10) for y in (300, 330, 360)]
FINDS = len(BOXES) + len(ROW_OF_SMALL_BOXES)
SITES = [
    (HOSTILE, "NOR", 5, *lon_lat(150, 70)),
    ("Itaipu", "BRA", 900, -54.58901, -25.40801),
    ("São Paulo Sul", "BRA", 40, -46.63331, -23.55051),
    ("Łaziska", "POL", 1155, 18.84351, 50.13261),
    *((f"Centrale {number}", "ITA", number, 12 + number / 1000, 42.12345) for number in range(1, 78)),
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    register = pandas.DataFrame(SITES, columns=["name", "country", "capacity", "lon", "lat"])
    register[HOSTILE_HEADING] = "x"
    imagery = scene(folder / "2024-05-01.tif", BOXES + ROW_OF_SMALL_BOXES)
    geodetect.inventory(imagery, model=ShapeDetector(terms="<b>Mine</b>"), register=register, output=folder / "a.html")
    return folder / "a.html"


@pytest.fixture
def page(browser, report):
    yield Page(browser, report)
    assert browser.get_log("browser") == []


@pytest.fixture
def phone(browser, report):
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
    )
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    yield Page(browser, report)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_it_makes_no_request_and_names_stay_text(browser, report):
    browser.get("about:blank")
    browser.get_log("performance")
    page = Page(browser, report)
    page.find("#map .views a:last-child").click()
    page.find("#register .name").click()
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in urls if not url.startswith(("data:", "about:"))] == [report.as_uri()]
    assert (page.column("register", "name"), page.text("#chosen h3")) == ([HOSTILE], HOSTILE)
    assert page.column("register", HOSTILE_HEADING) == ["x"]
    assert (browser.title, browser.get_log("browser")) == ("Thing", [])
    assert "<b>Mine</b>" in page.text("#model")


def test_sites_that_are_not_covered_are_one_line_until_asked_for(page):
    assert "Not listed: 80 sites that no clear imagery covers." in page.text("#register .folded")
    page.find("#register .folded button").click()
    assert page.text("#register .shown") == "Rows 1 to 50 of 81"
    page.find("#register .next").click()
    assert page.column("register", "name")[-1] == "Centrale 77"


def test_columns_filter_by_value_whatever_the_accents(page):
    page.search("register", "ITA")
    assert page.text("#register .shown") == "Rows 1 to 50 of 77 where country is “ITA” (81 in all)"
    for typed, name in (("sao paulo", "São Paulo Sul"), ("LAZISKA", "Łaziska"), ("itai", "Itaipu")):
        page.search("register", typed)
        assert page.column("register", "name") == [name]
    page.find("#register .clear").click()
    page.find("#register option[value=BRA]").click()
    page.browser.find_element("xpath", "//*[@id='register']//option[.='in capacity']").click()
    page.search("register", ">100")
    assert page.column("register", "name") == ["Itaipu"]


def test_after_back_the_controls_say_what_is_shown(page):
    page.search("register", "itai")
    page.find("#register option[value=BRA]").click()
    page.browser.get("about:blank")
    page.browser.back()
    is_set = [bool(page.find(f"#register {each}").get_attribute("value")) for each in ("input", "[aria-label=country]")]
    assert page.column("register", "name") == ["Itaipu"] if all(is_set) else is_set == [False, False]
    assert page.column("register", "name") == [HOSTILE] or all(is_set)


def test_sorting_and_the_map_follows_a_filter(page):
    page.sort_by("finds", "width (m)")
    page.sort_by("finds", "width (m)")
    assert page.column("finds", "width (m)")[:4] == ["100", "30", "20", "9"]
    assert page.run("return overview.marks.inView.length") == FINDS + 1
    page.find("#finds option[value=yes]").click()
    assert page.run("return overview.marks.inView.length") == 1 + 1


def test_by_mouse_rows_and_map_choose_each_other(page):
    from selenium.webdriver import ActionChains

    middle_of(page)
    page.find("#map").click()
    assert page.run("return document.querySelector('tr.chosen').innerText").count("\t20\t20\t") == 1
    x, y, zoom = page.view()
    ActionChains(page.browser).drag_and_drop_by_offset(page.find("#map"), 100, 0).perform()
    page.until(lambda: page.view()[0] < x - 50 / 2**zoom)
    page.command("Input.dispatchMouseEvent", type="mouseWheel", **middle_of(page), deltaX=0, deltaY=-120)
    page.until(lambda: page.view()[2] > zoom)

    page.sort_by("finds", "width (m)")
    page.sort_by("finds", "width (m)")
    page.find("#finds tbody td:nth-child(3)").click()
    assert page.view()[:2] == pytest.approx([x - 100, y + 260], abs=5)  # Mercator doubles a metre at 60 degrees
    page.find("#chosen .picture").click()
    assert "170 m across" in page.text("#enlarged")


def middle_of(page):
    return page.run(
        """const map = document.getElementById("map");
        map.scrollIntoView();
        const { left, top, width, height } = map.getBoundingClientRect();
        return { x: left + width / 2, y: top + height / 2 };"""
    )


def test_by_keyboard(page):
    from selenium.webdriver import Keys

    def press(*keys):
        page.browser.switch_to.active_element.send_keys(*keys)

    page.find("#map").send_keys(Keys.ENTER)
    name = page.text("#chosen h3")
    x, _, _ = page.view()
    press(Keys.ARROW_RIGHT)
    page.until(lambda: page.view()[0] > x + 50)
    press(*"+" * 40)
    page.until(lambda: page.view()[2] == 4)

    page.find("#chosen .row").send_keys(Keys.ENTER)
    assert f"Number {page.browser.switch_to.active_element.text}" == name
    press(Keys.SHIFT, Keys.TAB)
    press(Keys.ENTER)
    assert page.text("#enlarged").startswith(name)
    press(Keys.ESCAPE)
    press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.ENTER)  # the next row
    assert page.text("#chosen h3") != name


def test_by_finger_on_a_phone(phone):
    def touch(kind, *offsets):
        points = [{"x": middle["x"] + offset, "y": middle["y"], "id": number} for number, offset in enumerate(offsets)]
        phone.command("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    middle, (x, _, zoom) = middle_of(phone), phone.view()
    touch("touchStart", 0)
    touch("touchEnd")
    phone.until(lambda: phone.text("#chosen"))
    for fingers, has_moved in (((1,), lambda: phone.view()[0] < x - 50), ((1, -1), lambda: phone.view()[2] > zoom + 1)):
        touch("touchStart", *(20 * side for side in fingers))
        for offset in (40, 70, 100):
            touch("touchMove", *(offset * side for side in fingers))
        phone.until(has_moved)
        touch("touchEnd")

    assert phone.run("return document.documentElement.scrollWidth") == 360
    rights = "return [...document.querySelectorAll('td')].map((cell) => cell.getBoundingClientRect().right)"
    assert 0 < max(phone.run(rights)) <= 360


def test_in_print_every_row_is_whole_and_a_filter_is_named(page):
    page.search("register", "ITA")
    coordinates = page.run("return listings[1].cells.map((cells) => cells.filter((text) => /\\.\\d{5}$/.test(text)))")
    sizes, texts, pictures = zip(*page.printed_pages(), strict=True)
    words = re.findall(r"-?[\d.]+|\w+", "\n".join(texts))
    assert set(sizes) == {(595, 842)}
    assert len(coordinates) == FINDS
    assert {text for pair in coordinates for text in pair} <= set(words)
    assert words.count("42.12345") == 77
    assert "find:" not in "".join(texts)  # no heading for an empty cell, though it is the last of its row
    assert "77 rows where country is “ITA”" in " ".join(" ".join(texts).split())
    assert sum(pictures) > 10
    assert len(page.column("finds", "id")) == 50  # and the page is as it was


def test_with_no_javascript_the_tables_are_whole(browser, report):
    browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page = Page(browser, report)
        assert len(browser.find_elements("css selector", "#finds noscript tbody tr img")) == FINDS
        assert (HOSTILE in page.text("#register"), "Itaipu" in page.text("#register")) == (True, False)
        page.find("#register summary").click()
        assert "Itaipu" in page.text("#register")
        assert not page.find("#register input").is_displayed()
    finally:
        browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
