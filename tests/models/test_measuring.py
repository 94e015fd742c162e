"""Headings and sizes of drawn aircraft: checks of behaviour, not measures of accuracy."""

import numpy as np
import pytest
from rasterio.transform import Affine

import geodetect
from examples.drawing import draw_airfield
from geodetect.models.aircraft.measuring import measure
from geodetect.models.aircraft.settings import COMPACT

DRAWING = draw_airfield(3, size_m=700, count=12)
ON_THE_MERIDIAN = Affine.translation(500_000, 5_600_000)


def measured(placement):
    """In an order that no turn of the scene changes."""
    transform = placement @ Affine.scale(DRAWING.gsd_m, -DRAWING.gsd_m)
    found = geodetect.scan(DRAWING.rgb, target="aircraft", transform=transform, crs="EPSG:32633", min_score=0.7)
    centres = np.column_stack(~transform @ (found.centroid.x.to_numpy(), found.centroid.y.to_numpy()))
    true = (DRAWING.boxes_px[:, :2] + DRAWING.boxes_px[:, 2:]) / 2
    return found.iloc[np.linalg.norm(true[:, None] - centres, axis=2).argmin(axis=1)].reset_index()


@pytest.mark.parametrize(
    ("placement", "turn_deg"),
    [
        (ON_THE_MERIDIAN @ Affine.rotation(-37), 37),
        (Affine.translation(300_000, 8_880_000), -10.2),  # at 80 degrees north, the map's north is not the true one
    ],
)
def test_headings_are_from_true_north_and_sizes_do_not_turn(placement, turn_deg):
    upright, turned = measured(ON_THE_MERIDIAN), measured(placement)
    turns = (turned["heading_deg"] - upright["heading_deg"] + 180) % 360 - 180
    assert turns.median() == pytest.approx(turn_deg, abs=2)
    assert (turns - turn_deg).abs().max(skipna=False) < 10
    np.testing.assert_allclose(turned[["length_m", "span_m"]], upright[["length_m", "span_m"]], rtol=0.15)
    assert set(upright["size_class"]) <= set("BCDEF")


@pytest.mark.parametrize("views", [1, 2, 8])
@pytest.mark.parametrize("heading_deg", [0, 30, 100, 215, 300])
def test_every_view_is_turned_back_to_the_same_heading(views, heading_deg):
    def towards_the_brightest_pixel(crops):
        rows, columns = np.indices(crops.shape[1:3]) - (COMPACT.crop_px - 1) / 2
        nose = (crops[..., 0] * (columns + 1j * rows)).sum(axis=(1, 2))
        nose /= np.abs(nose)
        as_vectors = [np.column_stack([each.real, each.imag]) for each in (nose, nose**2)]
        return [*as_vectors, np.full((len(crops), 2), 24.0)]

    rgba, angle = np.full((96, 96, 4), (0, 0, 0, 1), np.uint8), np.radians(heading_deg)
    x, y = round(48 + 30 * np.sin(angle)), round(48 - 30 * np.cos(angle))
    rgba[y - 3 : y + 3, x - 3 : x + 3, 0] = 255
    poses, sureness = measure(towards_the_brightest_pixel, [rgba], [np.array([[16.0, 16, 80, 80]])], COMPACT, views)
    assert abs((np.degrees(poses[0, 0]) - heading_deg + 180) % 360 - 180) < 2
    assert poses[0, 1:].tolist() == [48, 48]
    assert sureness[0] > 0.99
