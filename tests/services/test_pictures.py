"""What is handed over of a service's scenes."""

import geodetect
from tests.report.pages import map_data, middle, rows
from tests.results.gis import edit
from tests.services.ground import imagery, sites


def test_a_report_and_chips_come_from_the_cache(server, detector, tmp_path):
    imagery(server.folder / "a.tif", [(500, 500, 600, 600)])
    address, result = f"{server.url}/xyz/{{z}}/{{x}}/{{y}}.png?key=hunter2", tmp_path / "a.gpkg"
    geodetect.inventory(address, model=detector, register=sites(Drax=(560, 640)), output=result)
    edit(result, "UPDATE detections SET review = 'accepted'")
    requests = len(server.requests())
    geodetect.export(result, page := tmp_path / "a.html")
    geodetect.export(result, tmp_path / "chips", format="yolo")
    assert len(server.requests()) == requests
    assert middle(rows(page, "finds")[0]["picture"]) > 200
    assert rows(page, "register")[0]["picture"].max() > 200
    assert map_data(page)["scenes"][0]["images"]
    assert any(file.stat().st_size for file in tmp_path.glob("chips/labels/*/*.txt"))
    assert "hunter2" not in page.read_text("utf-8")
