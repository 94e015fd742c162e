"""An open raster, and every decision on how it is read."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain, islice
from typing import Self

import numpy as np
import shapely
from rasterio.enums import ColorInterp, MaskFlags

from geodetect.errors import SceneError
from geodetect.raster import dates, integrity, levels, overviews
from geodetect.raster.bands import Bands, alpha_candidate, alpha_threshold, choose_bands
from geodetect.raster.dimap import Dimap
from geodetect.raster.levels import Level, Span
from geodetect.raster.outlines import pixels_in
from geodetect.raster.placement import place
from geodetect.raster.sampling import SAMPLE_PX, Patches
from geodetect.raster.source import Source
from geodetect.raster.stac_item import is_radar, item_properties
from geodetect.raster.stretch import Stretch
from geodetect.raster.validity import GROUND, WHITE, Fill

_FINEST_M = 0.001  # as when degrees are labelled as metres
_SAMPLE_LEVEL_PX = 1_000_000
_BRIEF_SEARCH_ROUNDS = 8
_DARK_8_BIT = 80  # a picture with no brighter value is deeper data that was cut down to a byte
_FIRST_LOOK_PX = 128

_PatchReader = Callable[[Level, Span], tuple[np.ndarray, np.ndarray]]  # gives values, and which pixels are of use


class Scene:
    """Opening reads only the header; pixels are sampled when a decision first needs them. Use one thread at a time."""

    def __init__(
        self,
        source: Source,
        crs: str | None = None,
        gsd_m: float | None = None,
        bands: tuple[int, ...] | None = None,
        height: float | str | None = None,
    ) -> None:
        self.source = source
        self.name = source.name
        self._asked_bands = bands or source.bands
        self._levels: dict[float, Level] = {}
        with ExitStack() as self._open:
            integrity.refuse_misplaced_overlays(source)
            self.dataset = dataset = source.open()
            self._open.callback(dataset.close)
            with source.reading():
                self._refuse_non_imagery()
                integrity.refuse_several_images(source, dataset)
                integrity.refuse_short_raw_files(dataset, self.name)
                self.full = levels.full_level(source, dataset)
                self.dimap = Dimap.of(dataset)
                self.placement = place(dataset, self.name, crs, gsd_m, height, self.dimap)
                if self.placement.pixel_m.min() < _FINEST_M:
                    raise SceneError(
                        f"{self.name} would have pixels under a millimetre wide, so its CRS or scale is wrong. "
                        "Give the right one with --crs or --gsd."
                    )
                self.acquired = source.acquired or dates.acquired(source, dataset)
                compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "") + dataset.driver
                self.is_lossy = any(codec in compression for codec in ("JPEG", "JP2", "WEBP", "JXL"))
            self._open = self._open.pop_all()
        self.crs = self.placement.crs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def _refuse_non_imagery(self) -> None:
        if not self.dataset.count:
            raise SceneError(
                f"{self.name} is a container of {len(self.dataset.subdatasets)} rasters, not one image. "
                "List them with gdalinfo and save the one you want with gdal_translate."
            )
        if "complex" in self.dataset.dtypes[0]:
            raise SceneError(f"{self.name} holds complex numbers, as radar does. Give optical imagery.")
        if is_radar(item_properties(self.source)):
            raise SceneError(f"{self.name} is radar imagery, as its STAC item says. Give optical imagery.")

    @property
    def gsd_m(self) -> float:
        """The longer side of a pixel on the ground, which is what limits the detail."""
        return float(self.placement.pixel_m.max())

    def level_for(self, shrink: float) -> Level:
        if shrink not in self._levels:
            with self.source.reading():
                self._levels[shrink] = levels.level_for(self.source, self.full, shrink)
            self._open.callback(self._levels[shrink].dataset.close)
        return self._levels[shrink]

    @cached_property
    def _sample_level(self) -> Level:
        shrink = math.sqrt(self.dataset.width * self.dataset.height / _SAMPLE_LEVEL_PX)
        with self.source.reading():
            usable = [(factor, index) for index, factor in enumerate(self.dataset.overviews(1)) if factor <= shrink]
            level = levels.overview(self.source, self.full, max(usable)[1]) if usable else self.full
            self._open.callback(level.dataset.close)
            return level if level is self.full or overviews.are_current(self.dataset, level.dataset) else self.full

    @cached_property
    def alpha(self) -> tuple[int, float] | None:
        """The band that is transparency, and the value above which it is opaque."""
        band = alpha_candidate(self.dataset)
        if band is None or band in (self._asked_bands or ()):
            return None
        is_tagged = self.dataset.colorinterp[band - 1] == ColorInterp.alpha
        sample = self._sample(lambda level, span: _nonzero_patch(level.read([band], span)))
        threshold = alpha_threshold(sample[0], is_tagged)
        return None if threshold is None else (band, threshold)

    @cached_property
    def bands(self) -> Bands:
        with self.source.reading():
            return choose_bands(self.dataset, self.name, self._asked_bands, self.alpha[0] if self.alpha else None)

    @cached_property
    def fill(self) -> Fill:
        nodata = self.dataset.nodatavals[self.bands.numbers[0] - 1]
        return Fill(nodata if self.bands.palette is None else None, self.is_lossy)

    @cached_property
    def has_mask(self) -> bool:
        """Whether there is an internal or side-car mask. GDAL's masks from nodata and alpha are too trusting."""
        with self.source.reading():
            flags = self.dataset.mask_flag_enums[self.bands.numbers[0] - 1]
        return not (MaskFlags.all_valid in flags or MaskFlags.alpha in flags or flags == [MaskFlags.nodata])

    @cached_property
    def stored_blocks(self) -> np.ndarray | None:
        with self.source.reading():
            return levels.stored_blocks(self.source, self.full, self._asked_bands or self.dataset.indexes[:3])

    def fit_stretch(
        self, wanted_px: tuple[float, ...] | None = None, masked_px: shapely.Geometry | None = None
    ) -> Stretch | None:
        """None for 8-bit imagery, which is left as it is unless it is very dark.

        `wanted_px` bounds what will be read. `masked_px`, such as cloud, has no say in the stretch.
        """
        first = self.bands.numbers[0]
        is_8_bit = self.dataset.dtypes[first - 1] == "uint8" and "NBITS" not in self.dataset.tags(
            first, "IMAGE_STRUCTURE"
        )
        if self.bands.palette is not None:
            return None
        read = partial(self._ground_patch, masked_px)
        if is_8_bit and self._starts_bright(read, wanted_px):
            return None
        sample = self._sample(read, wanted_px)
        return None if is_8_bit and not 0 < sample.max(initial=0) < _DARK_8_BIT else Stretch.fitted(sample)

    def _starts_bright(self, read: _PatchReader, wanted_px: tuple[float, ...] | None) -> bool:
        """Nearly all 8-bit imagery shows in its first block that it needs no stretch, which spares the sample."""
        left, top = (
            np.clip(wanted_px[:2] if wanted_px else (0, 0), 0, np.subtract(self.full.size, 1)).astype(int).tolist()
        )
        span = (left, top, min(left + _FIRST_LOOK_PX, self.full.size[0]), min(top + _FIRST_LOOK_PX, self.full.size[1]))
        with self.source.reading():
            planes, is_ground = read(self.full, span)
        return bool(planes[:, is_ground].max(initial=0) >= _DARK_8_BIT)

    def valid_share(self) -> float:
        """An estimate, from the sample. Only a scan tells shadows from collars and traces the valid ground exactly."""
        valid = total = 0
        with self.source.reading():
            for span in next(Patches(self._sample_level).rounds()):
                planes, gaps = self.decode(self._sample_level, span)
                is_valid = self.fill.kinds(planes) <= WHITE
                valid += int(np.count_nonzero(is_valid if gaps is None else is_valid & ~gaps))
                total += is_valid.size
        return valid / total

    def _ground_patch(
        self, masked_px: shapely.Geometry | None, level: Level, span: Span
    ) -> tuple[np.ndarray, np.ndarray]:
        planes, gaps = self.decode(level, span)
        is_ground = self.fill.kinds(planes) == GROUND
        if masked_px:
            is_ground &= ~pixels_in(shapely.transform(masked_px, lambda px: px / level.scene_px_per_px), span)
        return planes, is_ground if gaps is None else is_ground & ~gaps

    def _sample(self, read: _PatchReader, wanted_px: tuple[float, ...] | None = None) -> np.ndarray:
        """(bands, n) of the pixels that `read` calls useful, from all over the scene.

        If there are too few, `wanted_px` is searched until some turn up; without it, the search is brief.
        """
        level = self._sample_level
        whole, wanted = Patches(level), Patches(level, wanted_px)
        search = wanted.rounds() if wanted_px else islice(wanted.rounds(), 1, _BRIEF_SEARCH_ROUNDS)
        stored = ([span for span in spans if self._is_stored(level, span)] for spans in search)
        pieces: list[np.ndarray] = []
        with self.source.reading():
            for number, spans in enumerate(chain(islice(whole.rounds(), 1), stored), 1):
                for span in spans:
                    planes, useful = read(level, span)
                    pieces.append(whole.thinned(planes)[:, whole.thinned(useful[None])[0]])
                if sum(piece.shape[1] for piece in pieces) * number >= SAMPLE_PX / 10 or whole.is_one_round:
                    break
        return np.concatenate(pieces, axis=1)

    def _is_stored(self, level: Level, span: Span) -> bool:
        if self.stored_blocks is None:
            return True
        in_blocks = np.multiply(span, level.scene_px_per_px * 2) / (self.full.block * 2)
        (left, top), (right, bottom) = np.floor(in_blocks[:2]).astype(int), np.ceil(in_blocks[2:]).astype(int)
        return bool(self.stored_blocks[top:bottom, left:right].any())

    def decode(self, level: Level, span: Span) -> tuple[np.ndarray, np.ndarray | None]:
        """The picture's (bands, rows, columns) values, and the pixels that are surely no ground, if there are any."""
        numbers = self.bands.numbers
        planes = level.read([*numbers, self.alpha[0]] if self.alpha else numbers, span)
        gaps = []
        if self.alpha:
            planes, opacity = planes[:-1], planes[-1]
            gaps.append(~(opacity > self.alpha[1]))
        if self.has_mask:
            window = level.scene_window(span)
            with integrity.strictly():
                gaps.append(self.dataset.read_masks(numbers[0], window=window, out_shape=planes.shape[1:]) == 0)
        if self.bands.palette is not None:
            colours = self.bands.palette.T.take(planes[0], axis=1, mode="clip")
            planes = colours[:3]
            gaps.append(colours[3] == 0)
        elif (impossible := self.fill.gaps(planes)) is not None:
            gaps.append(impossible)
        gaps = [mask for mask in gaps if mask.any()]
        return planes, np.logical_or.reduce(gaps) if gaps else None


def _nonzero_patch(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return planes, planes[0] > 0
