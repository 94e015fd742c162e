"""What the report's map draws, as plain values for its script. Coordinates are those of a `MapFrame`."""

import base64
import math
from functools import partial
from typing import Any

import cv2
import geopandas
import numpy as np
import pandas
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import WGS84, to_wgs84
from geodetect.geometry.lonlat_boxes import boxes_deg_of
from geodetect.raster.outlines import pixels_in
from geodetect.report import coastlines
from geodetect.report.handout import PERIODS, Handout
from geodetect.report.imagery import Imagery, OpenScene
from geodetect.report.listings import Listing
from geodetect.report.map_frame import EARTH_RADIUS_M, MapFrame
from geodetect.scanning.progress import Progress

_ALL_IMAGERY_PX, _LONGEST_PX, _SHORTEST_PX = 12_000_000, 3000, 32  # which comes to some 3 MB
_QUALITY = 55
_MOST_PATCHES = 300  # of one scene
_MOST_VERTICES = 60_000  # of one kind of outline
_DETAIL = 1 / 1000  # of a shape's size

Rings = list[list[list[float]]]  # polygons, each of rings, each x, y, x, y and so on


def map_data(handout: Handout, listings: list[Listing], imagery: Imagery, progress: Progress) -> dict[str, Any]:
    frame = MapFrame.of(handout, imagery)
    seen, hidden, imaged = map(
        frame.shapes, (handout.coverage.polygons_deg, handout.hidden_deg, handout.imaged.polygons_deg)
    )
    moments = handout.scenes["moment"].to_numpy()
    images = _images(handout, imagery, frame, imaged, progress)
    outlines = zip(
        *(_rings(_simplified(each)) for each in (seen, hidden, _uncovered(hidden, imaged, moments))), strict=True
    )
    scenes = [
        {"date": int(moment), "seen": own[0], "hidden": own[1], "hiddenOnTop": own[2], "images": images.get(row, [])}
        for row, (moment, own) in enumerate(zip(moments, outlines, strict=True))
    ]
    dates = handout.scenes.groupby("moment")["date"].first().to_dict()
    return {
        "earthRadius": EARTH_RADIUS_M if frame.is_mercator else None,
        "world": _world(frame) if frame.crs else None,
        "dates": dates if handout.derived else dict(enumerate(PERIODS)),
        "showsOneDate": handout.derived is None,
        "findsMove": handout.target.moves and handout.derived is not None,
        "scenes": sorted(scenes, key=lambda scene: scene["date"]),
        "zones": [zone for each in listings if each.table.name == "zones" for zone in _zones(each, frame)],
        "marks": {each.table.name: _marks(handout, each, frame, imaged) for each in listings},
    }


def _world(frame: MapFrame) -> dict[str, Any]:
    """In kilometres, which is exact enough and short."""
    land, lakes = coastlines.land_and_lakes()
    layers = {"land": land, "lakes": lakes, "borders": coastlines.borders()}
    return {"credit": coastlines.CREDIT} | {
        name: [
            (shapely.get_coordinates(part) / 1000).round().astype(int).ravel().tolist()
            for part in _lines_of(frame.shapes(shapes))
        ]
        for name, shapes in layers.items()
    }


def _lines_of(shapes: np.ndarray) -> np.ndarray:
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return np.concatenate(
        [shapely.get_rings(parts), parts[shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING]]
    )


def _simplified(shapes: np.ndarray) -> np.ndarray:
    tolerances = np.sqrt(np.nan_to_num(shapely.area(shapes))) * _DETAIL
    for coarser in (1, 4, 16, 64):
        simple = shapely.simplify(shapes, tolerances * coarser, preserve_topology=False)
        if shapely.get_num_coordinates(simple).sum() <= _MOST_VERTICES:
            break
    return simple


def _rings(shapes: np.ndarray) -> list[Rings]:
    return [
        [
            [shapely.get_coordinates(ring).round(1).ravel().tolist() for ring in shapely.get_rings(polygon)]
            for polygon in shapely.get_parts(shapely.get_parts(shape))
            if polygon.area
        ]
        for shape in shapely.orient_polygons(shapes)  # by which a canvas tells holes
    ]


def _uncovered(hidden: np.ndarray, imaged: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each scene's cloud, where no later imagery lies on top of it."""
    hidden, imaged = shapely.make_valid(hidden), shapely.make_valid(imaged)
    for row, other in shapely.STRtree(imaged).query(hidden).T:
        if moments[other] > moments[row]:
            hidden[row] = hidden[row].difference(imaged[other])
    return hidden


def _zones(zones: Listing, frame: MapFrame) -> list[dict[str, Any]]:
    """Each once, with the first of its rows."""
    rows = np.flatnonzero(~zones.layer.geometry.to_wkb().duplicated())
    shapes = frame.shapes(to_wgs84(zones.layer.geometry.to_numpy()[rows], zones.layer.crs))
    return [{"row": row, "rings": rings} for row, rings in zip(rows.tolist(), _rings(_simplified(shapes)), strict=True)]


def _marks(handout: Handout, listing: Listing, frame: MapFrame, imaged: np.ndarray) -> dict[str, Any]:
    """Column by column: the centre and size of each row's box, and the date whose imagery shows it."""
    layer: geopandas.GeoDataFrame = listing.layer
    boxes_deg = boxes_deg_of(layer)
    centres = frame.points(boxes.centres(boxes_deg))
    offsets_deg = np.tile(boxes.sizes(boxes_deg), 2) / 4 * (1, 1, 1, -1)
    reaches = [frame.points(boxes.centres(boxes_deg) + offset) - centres for offset in np.split(offsets_deg, 2, axis=1)]
    sizes = 4 * np.abs(reaches).max(axis=0)
    marks = {
        name: pandas.Series(values.round(1)).astype(object).where(np.isfinite(values), None).tolist()
        for name, values in zip(("x", "y", "width", "height"), np.hstack([centres, sizes]).T, strict=True)
    }
    moments = handout.scenes["moment"].to_numpy()
    if handout.derived and listing.subjects and len(set(moments)) > 1:
        dates = np.append(moments, -1)[next(iter(listing.subjects.values())).scenes]
        scene_of, row_of = shapely.STRtree(shapely.points(centres)).query(imaged, "intersects")
        is_past = np.isin(np.arange(len(layer)), row_of[moments[scene_of] > dates[row_of]])
        marks |= {"date": dates.tolist(), "isPast": is_past.astype(int).tolist()}
    return marks


def _patches(ground: shapely.Geometry | None) -> list[shapely.Geometry]:
    """Zones far apart in one scene get a picture each, so that nothing between them is read."""
    if ground is None or not ground.area:
        return []
    parts = shapely.get_parts(ground)
    clusters = shapely.get_parts(shapely.union_all(shapely.envelope(parts[shapely.area(parts) > 0])))
    is_sparse = shapely.area(shapely.envelope(clusters)).sum() < ground.envelope.area / 2
    return list(shapely.envelope(clusters)) if is_sparse and len(clusters) <= _MOST_PATCHES else [ground.envelope]


def _images(
    handout: Handout, imagery: Imagery, frame: MapFrame, imaged: np.ndarray, progress: Progress
) -> dict[int, list[dict[str, Any]]]:
    """By scene. Each patch gets as many pixels as it has, until all must share."""
    patches = [(row, np.array(patch.bounds)) for row, ground in enumerate(imaged) for patch in _patches(ground)]
    if not patches:
        return {}
    rows, bounds = np.array([row for row, _ in patches]), np.array([box for _, box in patches])
    stretch = np.cosh(boxes.centres(bounds)[:, 1] / EARTH_RADIUS_M) if frame.is_mercator else 1
    sizes_px = (
        boxes.sizes(bounds) / (np.nan_to_num(handout.scenes["gsd_m"].to_numpy(float), nan=1)[rows] * stretch)[:, None]
    )
    longest_px = float(_LONGEST_PX)
    while True:
        fitted = sizes_px * np.minimum(longest_px / sizes_px.max(axis=1, keepdims=True), 1)
        if fitted.prod(axis=1).sum() <= _ALL_IMAGERY_PX or longest_px <= _SHORTEST_PX:
            break
        longest_px /= 1.1
    images: dict[int, list[dict[str, Any]]] = {}
    for done, (row, box, size) in enumerate(zip(rows.tolist(), bounds, fitted, strict=True), 1):
        if source := imagery.read(
            row, partial(_image, frame, imaged[row], box, (math.ceil(size[0]), math.ceil(size[1])))
        ):
            images.setdefault(row, []).append({"box": box.round(1).tolist(), "source": source})
        progress.advance("map", done, len(patches))
    return images


def _image(frame: MapFrame, ground: shapely.Geometry, box: np.ndarray, size: tuple[int, int], scene: OpenScene) -> str:
    """Transparent where the scan did not look, since imagery there would suggest that it did."""
    corner, step = box[[0, 3]], boxes.sizes(box) / size * (1, -1)
    pixels = scene.warped(lambda px: frame.to_source(corner + px * step), WGS84 if frame.crs else None, size)
    is_shown = pixels.valid & pixels_in(shapely.transform(ground, lambda xy: (xy - corner) / step), (0, 0, *size))
    bgra = np.dstack([pixels.rgb[..., ::-1], is_shown * np.uint8(255)])
    webp = cv2.imencode(".webp", bgra, (cv2.IMWRITE_WEBP_QUALITY, _QUALITY))[1]
    return f"data:image/webp;base64,{base64.b64encode(webp.tobytes()).decode()}"
