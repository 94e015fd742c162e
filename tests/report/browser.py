"""Headless Chromium that asks no other host for anything, and a report in it."""

import base64
import io
import os
import shutil

import pytest


def start_chromium(profile):
    webdriver = pytest.importorskip("selenium.webdriver", reason="install the [dev] extra")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in (*flags.split(), "disable-sync", "window-size=1300,1000", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.add_argument(f"--user-data-dir={profile}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    # With the driver named, selenium does not go looking for one.
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """A report in that browser."""

    def __init__(self, browser, path):
        self.browser = browser
        browser.get("about:blank")
        browser.get(path.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def command(self, name, **parameters):
        return self.browser.execute_cdp_cmd(name, parameters)

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition())

    def column(self, table, heading):
        return self.run(
            """const [table, heading] = arguments;
            const index = [...document.querySelectorAll(`#${table} th`)].findIndex((th) => th.textContent === heading);
            return [...document.querySelectorAll(`#${table} tbody tr`)].map((row) => row.cells[index].textContent);""",
            table,
            heading,
        )

    def sort_by(self, table, heading):
        self.browser.find_element("xpath", f"//section[@id='{table}']//th/button[.='{heading}']").click()

    def search(self, table, text):
        self.find(f"#{table} input").clear()
        self.find(f"#{table} input").send_keys(text)

    def view(self):
        """The map's middle in metres, and its zoom."""
        return self.run("const { lng, lat } = overview.map.getCenter(); return [lng, lat, overview.map.getZoom()]")

    def printed_pages(self):
        """The size in points, the text and the number of pictures of each."""
        pypdf = pytest.importorskip("pypdf", reason="install the [dev] extra")
        pdf = base64.b64decode(self.command("Page.printToPDF", preferCSSPageSize=True)["data"])
        return [
            ((round(page.mediabox.width), round(page.mediabox.height)), page.extract_text(), len(page.images))
            for page in pypdf.PdfReader(io.BytesIO(pdf)).pages
        ]
