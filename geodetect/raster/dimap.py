"""What an Airbus product's DIMAP document says that GDAL does not pass on: terrain heights, and its cloud mask."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self
from xml.etree import ElementTree

import numpy as np
import rasterio
import shapely
from pyproj import CRS

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import parsed_crs
from geodetect.raster.source import read_side_car

_TILE = re.compile(r"_R(\d+)C(\d+)\.\w+$", re.IGNORECASE)
_PIXEL_CENTRE = 0.5  # DIMAP counts pixels from 1, at their centres


@dataclass(frozen=True)
class CloudOutlines:
    name: str
    polygons: np.ndarray
    crs: CRS | None  # None: they are in the scene's pixels


@dataclass(frozen=True)
class Dimap:
    path: str
    root: ElementTree.Element
    corner_px: np.ndarray  # where the opened raster lies in the product, if it is one of its tiles

    @classmethod
    def of(cls, dataset: rasterio.DatasetReader) -> Self | None:
        paths = [name for name in dataset.files if re.fullmatch(r"(?i)dim_.*\.xml", PurePath(name).name)]
        root = _parsed(paths[0]) if paths else None
        if root is None:
            return None
        tile, size = _TILE.search(dataset.name), root.find(".//NTILES_SIZE")
        corner_px = np.zeros(2, np.int64)
        if tile and size is not None:
            corner_px = np.array(
                [(int(tile[2]) - 1) * int(size.attrib["ncols"]), (int(tile[1]) - 1) * int(size.attrib["nrows"])]
            )
        return cls(paths[0], root, corner_px)

    def tie_points(self) -> tuple[np.ndarray, np.ndarray]:
        """The product's corners and centre, which its maker has placed on the terrain: in pixels, and in degrees."""
        places = [*self.root.iterfind(".//Dataset_Extent/Vertex"), *self.root.iterfind(".//Dataset_Extent/Center")]
        table = np.array(
            [[place.findtext(name, "nan") for name in ("COL", "ROW", "LON", "LAT")] for place in places], float
        )
        table = table.reshape(-1, 4)[np.isfinite(table.reshape(-1, 4)).all(axis=1)]
        return self._in_scene_px(table[:, :2]), table[:, 2:]

    def _in_scene_px(self, points: np.ndarray) -> np.ndarray:
        return points - _PIXEL_CENTRE - self.corner_px

    def clouds(self) -> CloudOutlines | None:
        named = (component.get("href", "") for component in self.root.iter("COMPONENT_PATH"))
        usual = "MASKS/" + re.sub(r"(?i)^DIM_(.*)\.XML$", r"CLD_\1_MSK.GML", PurePath(self.path).name)
        href = next((each for each in named if PurePath(each).name.upper().startswith("CLD_")), usual)
        path = self.path.removesuffix(PurePath(self.path).name) + href
        if (mask := _parsed(path)) is None:
            return None
        polygons = np.array([_polygon(element) for element in mask.iterfind(".//{*}Polygon")], object)
        system = next((name for element in mask.iter() if (name := element.get("srsName"))), "")
        if code := re.search(r"EPSG.*?(\d{4,5})$", system):
            return CloudOutlines(PurePath(path).name, polygons, parsed_crs(f"EPSG:{code[1]}"))
        return CloudOutlines(PurePath(path).name, shapely.transform(polygons, self._in_scene_px), None)


def _parsed(path: str) -> ElementTree.Element | None:
    content = read_side_car(path)
    try:
        return None if content is None else ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise SceneError(f"{path} is truncated or corrupt ({error}). Copy or download it again.") from error


def _polygon(element: ElementTree.Element) -> shapely.Polygon:
    rings = []
    for positions in element.iterfind(".//{*}posList"):
        numbers = np.array((positions.text or "").split(), float)
        rings.append(numbers.reshape(-1, int(positions.get("srsDimension", 2)))[:, :2])
    return shapely.Polygon(rings[0], rings[1:]) if rings and len(rings[0]) > 2 else shapely.Polygon()
