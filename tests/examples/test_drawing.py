import geopandas
import numpy as np
import pytest
import rasterio

from examples.draw_scenes import true_boxes, write_geotiff, write_scenes
from examples.drawing import draw_airfield, draw_plants
from geodetect.geometry import boxes


def boxes_m(drawing, label):
    return drawing.boxes_px[np.array(drawing.labels) == label] * drawing.gsd_m


@pytest.mark.parametrize("draw", [draw_plants, draw_airfield])
def test_a_seed_gives_one_picture(draw):
    first, again, other = (draw(seed, size_m=700, gsd_m=2, count=1) for seed in (5, 5, 6))
    assert first.rgb.shape == (350, 350, 3)
    assert np.array_equal(first.rgb, again.rgb) and np.array_equal(first.boxes_px, again.boxes_px)
    assert not np.array_equal(first.rgb, other.rgb)


@pytest.mark.parametrize("seed", range(10))
def test_plants_are_whole_and_apart_and_hold_their_parts(seed):
    drawing = draw_plants(seed, size_m=1500, gsd_m=5, count=3)
    plants = boxes_m(drawing, "tpp")
    assert len(plants) == 3 and plants.min() >= 0 and plants.max() <= 1500
    assert np.count_nonzero(boxes.iou(plants[:, None], plants)) == 3
    for label in ("cooling_tower", "chimney", "coal_yard"):
        inside = boxes.share_inside(boxes_m(drawing, label)[:, None], plants) > 0.999
        assert inside.any(axis=0).all() and inside.any(axis=1).all()


@pytest.mark.parametrize("seed", range(10))
def test_aircraft_are_whole_and_of_airliner_size(seed):
    aircraft = boxes_m(draw_airfield(seed, size_m=500, gsd_m=2, count=15), "aircraft")
    assert len(aircraft) == 15 and aircraft.min() >= 0 and aircraft.max() <= 500
    assert boxes.sizes(aircraft).min() > 15 and boxes.sizes(aircraft).max() < 75
    assert np.triu(boxes.iou(aircraft[:, None], aircraft), 1).max() < 0.25


@pytest.mark.parametrize("draw", [draw_plants, draw_airfield])
def test_an_empty_scene_has_no_boxes_and_a_crowded_one_is_refused(draw):
    assert draw(0, size_m=200, gsd_m=4, count=0).boxes_px.shape == (0, 4)
    with pytest.raises(ValueError, match="size_m"):
        draw(0, size_m=100, gsd_m=4, count=12)


def test_true_boxes_lie_on_the_written_picture(tmp_path):
    drawing = draw_plants(3, size_m=600, gsd_m=2, count=1)
    truth = true_boxes(drawing)
    with rasterio.open(write_geotiff(tmp_path / "scene.tif", drawing.rgb, drawing.gsd_m)) as scene:
        assert np.array_equal(scene.read().transpose(1, 2, 0), drawing.rgb)
        west, south, east, north = truth.geometry[0].bounds
        inverse = ~scene.transform
        assert [*inverse @ (west, north), *inverse @ (east, south)] == pytest.approx(drawing.boxes_px[0])


def test_the_example_scenes_come_with_their_truth(tmp_path):
    plants, plants_truth, airfield, airfield_truth = write_scenes(tmp_path / "new")
    assert (plants.name, airfield.name) == ("drawn-plants.tif", "drawn-airfield.tif")
    assert (geopandas.read_file(plants_truth).label == "tpp").sum() == 2
    assert list(geopandas.read_file(airfield_truth).label) == ["aircraft"] * 20
