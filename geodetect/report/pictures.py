"""A small picture of each find, with its box, as text that a page can hold."""

import base64
from collections.abc import Callable
from contextlib import AbstractContextManager

import cv2
import geopandas
import numpy as np
import pandas
import shapely

from geodetect.errors import GeodetectError
from geodetect.raster.source import Source
from geodetect.report.crops import Crops
from geodetect.results.result import Result
from geodetect.scanning.prepared import PreparedScene, prepared_again
from geodetect.scanning.progress import Progress

OpenScene = Callable[[str], AbstractContextManager[PreparedScene]]

_MANY = 2000
_SIDE_PX, _SIDE_OF_MANY_PX = 192, 96  # 10,000 finds then still fit in an e-mail
_QUALITY = 65
_BOX_BGR = (10, 214, 255)


def scene_opener(result: Result, source_named: Callable[[str], Source] = Source.of) -> OpenScene:
    """Opens a result's scenes as its scans read them."""
    readings = {facts.scene: facts.reading for facts in reversed(result.scene_facts)}
    return lambda name: prepared_again(source_named(name), readings.get(name))


def pictures_of(
    shapes: geopandas.GeoSeries, scenes: pandas.Series, open_scene: OpenScene, progress: Progress
) -> list[str | None]:
    """Base64 JPEG of each shape in its scene; None where it has no scene, or that cannot be read now."""
    polygons, side_px = shapes.to_numpy(), _SIDE_OF_MANY_PX if len(shapes) > _MANY else _SIDE_PX
    pictures: list[str | None] = [None] * len(shapes)
    tops = shapely.bounds(polygons).reshape(-1, 4)[:, 3]
    wanted = pandas.DataFrame({"scene": scenes.to_numpy(), "top": tops}).dropna().sort_values("top", ascending=False)
    done, unread = 0, []
    for name, rows in wanted.groupby("scene"):
        try:
            with open_scene(name) as scene, Crops(scene) as reader:
                for number, row in enumerate(rows.index):
                    progress.advance("report", done + number, len(wanted))
                    pictures[row] = _encoded(*reader.around(polygons[row], shapes.crs, side_px))
        except GeodetectError:
            unread.append(name)
        done += len(rows)
    if unread:
        progress.message(f"The report has no pictures from {len(unread):,} scenes that cannot be read now: {unread[0]}")
    return pictures


def _encoded(rgb: np.ndarray, box_px: np.ndarray) -> str:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    left, top, right, bottom = box_px.round().astype(int).tolist()
    cv2.rectangle(bgr, (left, top), (right, bottom), _BOX_BGR, len(bgr) // _SIDE_OF_MANY_PX)
    settings = (cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
    return base64.b64encode(cv2.imencode(".jpg", bgr, settings)[1].tobytes()).decode()
