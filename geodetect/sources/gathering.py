"""From what the user names (files, folders, deliveries, patterns, URLs, lists, STAC) to the scenes to scan."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from geodetect.errors import GeodetectError, SceneError
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from geodetect.raster.source import Source, printable, without_secrets
from geodetect.sources.delivery import RASTER_SUFFIXES, is_delivery, is_raster, only_product, read_delivery
from geodetect.sources.scene_list import Entry, read_scene_list

_STAC_SUFFIXES = (".json", ".geojson")
_METADATA = re.compile(r"(metadata|manifest)\.json$|(readme|license|_rpc)\.txt$|\.html?$|\.pdf$", re.IGNORECASE)
_SIDE_CAR_SUFFIXES = {
    *(".xml", ".ovr", ".msk", ".aux", ".prj", ".hdr", ".man", ".imd", ".rpb", ".rpc", ".att", ".eph", ".geo"),
    *(".tfw", ".tifw", ".jgw", ".pgw", ".j2w", ".wld"),
}


@dataclass
class Gathered:
    sources: dict[str, Source] = field(default_factory=dict)  # by name
    skipped: dict[str, str] = field(default_factory=dict)  # masks, thumbnails and lesser products, with the reason
    failures: dict[str, str] = field(default_factory=dict)
    lists: list[str] = field(default_factory=list)  # the lists and STAC documents that were read

    def add(self, source: Source) -> None:
        """A scene named twice is scanned once. URLs that differ only in their secrets may be different scenes."""
        name, number = source.name, 1
        while name in self.sources and self.sources[name].location != source.location:
            number += 1
            name = f"{source.name} ({number})"
        earlier = self.sources.get(name, source)
        self.sources[name] = Source(
            source.location,
            name,
            earlier.acquired or source.acquired,
            earlier.bands or source.bands,
            earlier.masks or source.masks,
        )

    def source(self, name: str) -> Source:
        """Also for a scene of an earlier run, of which only the name is known."""
        return self.sources.get(name) or Source.of(name)

    @property
    def files(self) -> list[str]:
        """All that an output must not replace."""
        return [*self.lists, *(place for each in self.sources.values() for place in (each.location, *each.masks))]

    def add_delivery(self, places: list[str], entry: Entry) -> None:
        delivery = read_delivery(*places)
        self.skipped |= delivery.skipped
        self.failures |= {printable(place): printable(cause) for place, cause in delivery.unlisted.items()}
        for product in delivery.products:
            self.add(replace(Source.of(product.path), acquired=entry.acquired, masks=entry.masks))
        if places and not (delivery.products or delivery.unlisted):
            self.failures[places[0]] = f"{places[0]} holds no imagery. Give rasters, or a folder or zip with some."


def single_source(place: str | os.PathLike[str] | Source) -> Source:
    """The one raster to scan at a place, which may be a delivery's folder or zip."""
    source = Source.of(place)
    if source.is_file and os.access(source.location, os.R_OK) and is_delivery(source.location):
        source = Source.of(only_product(source.location))
    return source


def gather(places: Iterable[str | os.PathLike[str] | Source]) -> Gathered:
    gathered, texts = Gathered(), []
    for place in places:
        if isinstance(place, Source):
            gathered.add(place)
        else:
            texts.append(os.fspath(place))
    # A shell has expanded `order/*` by now, so what is named together is sifted like a folder's contents.
    sifted = dict.fromkeys(text for text in texts if len(texts) > 1 and _is_sifted(text))
    gathered.add_delivery(list(sifted), Entry(""))
    for text in texts:
        if text not in sifted:
            _add(gathered, Entry(text))
    return gathered


def _is_sifted(text: str) -> bool:
    is_side_car = PurePath(text).suffix.lower() in _SIDE_CAR_SUFFIXES or _METADATA.search(text)
    return _exists(text) and bool(is_delivery(text) or is_raster(text) or is_side_car)


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 (Path.exists raises on a forbidden folder or a long URL)


def _add(gathered: Gathered, entry: Entry) -> None:
    try:
        _expand(gathered, entry)
    except GeodetectError as error:
        gathered.failures[printable(without_secrets(entry.place).partition("?")[0])] = printable(str(error))


def _expand(gathered: Gathered, entry: Entry) -> None:
    if not entry.place.strip():
        raise SceneError("One source is an empty text. Give a file, a folder or a URL.")
    source = Source.of(entry.place)
    path = urlsplit(source.location).path if source.is_remote else source.location
    suffix = PurePath(path).suffix.lower()
    if source.is_file and not _exists(path) and set(path) & set("*?["):
        _expand_pattern(gathered, replace(entry, place=path))
    elif source.is_file and _exists(path) and is_delivery(path):
        gathered.add_delivery([path], entry)
    elif suffix in _STAC_SUFFIXES or (source.is_remote and "/collections/" in path and suffix not in RASTER_SUFFIXES):
        from geodetect.sources.stac import read_stac

        failed = len(gathered.failures)
        scenes = list(read_stac(source, gathered.failures, gathered.lists))
        for scene in scenes:
            gathered.add(replace(scene, acquired=entry.acquired or scene.acquired, masks=scene.masks + entry.masks))
        if not scenes and len(gathered.failures) == failed:
            raise SceneError(f"{source.name} holds no STAC item. Give an item, or a collection that links to some.")
    elif source.is_file and suffix in TEXT_SUFFIXES + WORKBOOK_SUFFIXES:
        if path not in gathered.lists:  # a list may name itself
            gathered.lists.append(path)
            for listed in read_scene_list(Path(path), gathered.failures):
                _add(gathered, listed)
    else:
        gathered.add(replace(source, acquired=entry.acquired, masks=entry.masks))


def _expand_pattern(gathered: Gathered, entry: Entry) -> None:
    # Brackets in the names of folders that exist are no pattern.
    root = next(parent for parent in Path(entry.place).parents if _exists(str(parent)))
    names = glob.glob(str(Path(entry.place).relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    matches = sorted(str(root / name) for name in names)
    if not matches:
        raise SceneError(f"Nothing matches {entry.place}. Check the pattern.")
    # Beside imagery, JSON and text files are its metadata.
    imagery = [match for match in matches if is_raster(match) or is_delivery(match)]
    gathered.add_delivery(imagery, entry)
    for match in () if imagery else matches:
        _add(gathered, replace(entry, place=match))
