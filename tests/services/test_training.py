"""From a reviewed result to training, with no list of scenes. The imagery is drawn: none of this measures accuracy."""

import json
import shutil

import geopandas
import numpy as np
import pytest
import shapely

import geodetect
from examples.draw_scenes import true_boxes, write_geotiff
from examples.drawing import draw_airfield
from geodetect.cli import main
from geodetect.errors import SceneError, UsageError, VectorError
from geodetect.learning.data.tiling import cut_into_tiles
from tests.inventories.scenes import review
from tests.learning.prepared import prepared
from tests.results.gis import edit
from tests.scanning.shapes import UTM, draw, on_map, save
from tests.services.ground import areas, imagery, item, publish, sites

STANDS = [(x, y, x + 40, y + 40) for x in range(300, 900, 170) for y in range(380, 800, 170)]


def ground_of(labelled):
    return [each.grid.on_map(each.ground_px) for each in labelled]


@pytest.mark.parametrize("path", ["/xyz/{z}/{x}/{y}.png?key=hunter2", "/stac"])
def test_reviewed_ground_is_read_from_the_cache_and_an_open_site_is_no_background(server, detector, tmp_path, path):
    places = {"found": 0, "missed": 5000, "confirmed": 10_000}
    scenes = [imagery(server.folder / f"{name}.tif", STANDS, (x, 0, x + 1200, 1200)) for name, x in places.items()]
    publish(server, *map(item, scenes))
    register = sites(**{name: (x + 600, 600) for name, x in places.items()})
    geodetect.inventory(server.url + path, model=detector, register=register, output=(result := tmp_path / "a.gpkg"))
    with pytest.raises(VectorError, match="no verdict"):
        prepared([], result, parent=None)

    edit(result, "UPDATE detections SET review = 'accepted'")
    edit(result, "ALTER TABLE register ADD COLUMN confirmed_none TEXT")
    date = "2024-05-31" if path == "/stac" else "no date"
    edit(result, f"UPDATE register SET confirmed_none = '{date}' WHERE name = 'confirmed'")
    server.behave(broken=".", status=403)
    card, labelled = prepared([], result, parent=None)
    assert sorted(len(each.target_centres_px) for each in labelled) == [0, len(STANDS)]
    assert [each.ground_px.area * card.gsd_m**2 for each in labelled] == pytest.approx([np.pi * 500**2] * 2, rel=0.03)
    training, validation = cut_into_tiles(labelled, card.labels, geodetect.Progress())
    for image in (*training, *validation):
        assert all(image.rgb[y, x, 0] > 230 for x, y in (image.targets_px[:, :2] + 20).astype(int))
    assert not server.requests()
    for each in labelled:
        each.prepared.scene.close()


def test_an_open_site_is_cut_out_of_a_scene_that_has_verdicts_but_for_its_known_mistakes(tmp_path, detector):
    scene = imagery(tmp_path / "a.tif", [*STANDS, (2500, 600, 2560, 660)], (0, 0, 3000, 1200))
    register = sites(found=(600, 600), missed=(2400, 600))
    found = geodetect.inventory(scene, model=detector, register=register, output=(result := tmp_path / "a.gpkg"))
    review(result, {row.id: "accepted" if row.width_m < 50 else "rejected" for row in found.detections.itertuples()})
    _, labelled = prepared([], result, parent=None)
    (ground,) = ground_of(labelled)
    assert [ground.contains(on_map(x, 620, x + 1, 621)) for x in (1500, 2400, 2530)] == [True, False, True]
    assert len(labelled[0].hard_negatives_px) == 1


def test_files_are_read_as_they_were_scanned_even_after_a_move_but_not_once_replaced(tmp_path, detector):
    (project := tmp_path / "project/imagery").mkdir(parents=True)
    pixels = draw(1200, 1200, STANDS).astype(np.uint16) * 8
    save(project / "a.tif", np.stack([pixels[0] // 9, *pixels]))
    geodetect.scan(project / "a.tif", model=detector, bands="2,3,4", output=project.parent / "a.gpkg")
    edit(project.parent / "a.gpkg", "UPDATE detections SET review = 'accepted'")
    moved = shutil.move(project.parent, tmp_path / "moved")
    _, (labelled,) = prepared([], moved / "a.gpkg", parent=None)
    assert (labelled.prepared.scene.bands.numbers, len(labelled.target_centres_px)) == ((2, 3, 4), len(STANDS))
    labelled.prepared.scene.close()

    save(moved / "imagery/a.tif", np.stack([pixels[0] // 7, *pixels]))
    with pytest.raises(SceneError, match="--labels"):
        prepared([], moved / "a.gpkg", parent=None)


def test_a_service_is_read_in_the_aoi_of_plain_labels(server):
    imagery(server.folder / "a.tif", STANDS)
    labels = areas(*STANDS)
    with pytest.raises(UsageError, match="--aoi"):
        prepared([server.xyz], labels, parent=None)
    _, labelled = prepared([server.xyz], labels, parent=None, aoi=areas((200, 300, 1000, 900)))
    assert len(labelled[0].target_centres_px) == len(STANDS)
    ground = geopandas.GeoSeries(ground_of(labelled), crs=3857).to_crs(UTM)[0]
    assert shapely.hausdorff_distance(ground, on_map(200, 300, 1000, 900)) < 1


def test_the_whole_loop_with_the_bundled_model(server, tmp_path, capsys):
    drawing = draw_airfield(5, size_m=1100, count=24)
    file = write_geotiff(server.folder / "apron.tif", drawing.rgb, drawing.gsd_m)
    truth = true_boxes(drawing)
    truth.dissolve().envelope.buffer(40).to_file(aoi := tmp_path / "aoi.gpkg")
    server.behave(jpeg=True, flaky=True)
    command = [
        "inventory",
        server.xyz,
        "--aoi",
        str(aoi),
        "-o",
        str(result := tmp_path / "a.gpkg"),
        "--progress",
        "json",
    ]
    assert main([*command, "--target", "aircraft"]) == 0
    same = geodetect.evaluate(result, geodetect.scan(file, "aircraft", aoi=aoi))
    assert min(same["precision"], same["recall"]) > 0.9

    edit(result, "UPDATE detections SET review = 'accepted'")
    server.behave()
    assert main(["train", str(result), "-o", str(model := tmp_path / "m.safetensors"), "--minutes", "0.05"]) == 0
    capsys.readouterr()
    assert main([*command, "--model", str(model)]) == 0
    summary = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert (summary["scenes"], summary["scanned"]) == (1, 1)
    assert geodetect.evaluate(result, truth)["recall"] > 0.8
    assert not server.requests()
