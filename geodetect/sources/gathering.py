"""From what the user names (files, folders, deliveries, patterns, URLs, lists, STAC, services) to scenes."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from geodetect.errors import GeodetectError, SceneError, UsageError
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from geodetect.raster.remote.addresses import public
from geodetect.raster.source import Source, printable, without_secrets
from geodetect.sources.delivery import RASTER_SUFFIXES, is_delivery, is_raster, only_product, read_delivery
from geodetect.sources.scene_list import Entry, read_scene_list
from geodetect.sources.services.kinds import STAC, STAC_API, Service, service_asked, service_named
from geodetect.sources.services.options import ServiceOptions
from geodetect.sources.services.wanted import Wanted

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
    services: list[Service] = field(default_factory=list)  # which `add_services` turns into scenes
    options: ServiceOptions = field(default_factory=ServiceOptions)
    has_stac: bool = False

    def add(self, source: Source) -> None:
        """A scene named twice is scanned once. URLs that differ only in their secrets may be different scenes."""
        name, number = source.name, 1
        while name in self.sources and self.sources[name].location != source.location:
            number += 1
            name = f"{source.name} ({number})"
        earlier = self.sources.get(name, source)
        self.sources[name] = replace(
            source,
            name=name,
            acquired=earlier.acquired or source.acquired,
            bands=earlier.bands or source.bands,
            masks=earlier.masks or source.masks,
        )

    def add_services(self, wanted: Wanted) -> None:
        from geodetect.sources.services.scenes import scenes_of

        for service in self.services:
            try:
                for source in scenes_of(service, wanted, self.options, self.failures):
                    self.add(source)
            except SceneError as error:
                self.failures[service.name] = str(error)

    def refuse_unused_options(self) -> None:
        if self.failures:  # what could not be read may have been the service
            return
        if self.options.zoom is not None and all(service.kind == STAC_API for service in self.services):
            raise UsageError("--zoom is for an XYZ, WMTS or WMS address, and none is given. Leave it out.")
        if (self.options.collections or self.options.when) and not self.has_stac:
            raise UsageError("--collection and --when choose STAC items, and no STAC is given. Leave them out.")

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
    if isinstance(place, str) and (service := service_named(place)):
        raise UsageError(f"{service.name} is a service, not one scene. Give it to scan, inventory or train.")
    source = Source.of(place)
    if source.is_file and os.access(source.location, os.R_OK) and is_delivery(source.location):
        source = Source.of(only_product(source.location))
    return source


def gather_each_as_one(places: Iterable[str | os.PathLike[str] | Source], options: ServiceOptions) -> Gathered:
    """For `scan` and `train`: each place is one raster, a service or STAC, and one that cannot be used is an error."""
    gathered = Gathered(options=options)
    for place in places:
        if isinstance(place, Source) or not _add_service_or_stac(gathered, Entry(os.fspath(place)), may_ask=True):
            gathered.add(single_source(place))
    for failure in gathered.failures.values():
        raise SceneError(failure)
    gathered.refuse_unused_options()
    return gathered


def gather(places: Iterable[str | os.PathLike[str] | Source], options: ServiceOptions | None = None) -> Gathered:
    gathered, texts = Gathered(options=options or ServiceOptions()), []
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
            _add(gathered, Entry(text), may_ask=True)
    gathered.refuse_unused_options()
    return gathered


def _is_sifted(text: str) -> bool:
    is_side_car = PurePath(text).suffix.lower() in _SIDE_CAR_SUFFIXES or _METADATA.search(text)
    return _exists(text) and bool(is_delivery(text) or is_raster(text) or is_side_car)


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110 (Path.exists raises on a forbidden folder or a long URL)


def _add(gathered: Gathered, entry: Entry, may_ask: bool = False) -> None:
    try:
        if not entry.place.strip():
            raise SceneError("One source is an empty text. Give a file, a folder or a URL.")
        if not _add_service_or_stac(gathered, entry, may_ask):
            _expand(gathered, entry)
    except GeodetectError as error:
        name = public(entry.place) if entry.place.startswith("http") else without_secrets(entry.place)
        gathered.failures[printable(name.partition("?")[0])] = printable(str(error))


def _add_service_or_stac(gathered: Gathered, entry: Entry, may_ask: bool) -> bool:
    """False if it is neither. `may_ask` allows a request to find out, which would be too many for a list's rows."""
    if not (service := service_named(entry.place)):
        source = Source.of(entry.place)
        if _looks_like_stac(source):
            service = Service(STAC, source.location)
        elif not (may_ask and (service := service_asked(source, gathered.options))):
            return False
    gathered.has_stac |= service.kind in (STAC, STAC_API)
    if service.kind == STAC:
        _add_stac(gathered, Source.of(service.address), entry)
    else:
        gathered.services.append(replace(service, acquired=entry.acquired))
    return True


def _looks_like_stac(source: Source) -> bool:
    if not source.is_remote:
        is_pattern = not _exists(source.location) and set(source.location) & set("*?[")
        return source.location.lower().endswith(_STAC_SUFFIXES) and not is_pattern
    path = PurePath(urlsplit(source.location).path)
    suffix = path.suffix.lower()
    return suffix in _STAC_SUFFIXES or ("collections" in path.parent.parts and suffix not in RASTER_SUFFIXES)


def _add_stac(gathered: Gathered, source: Source, entry: Entry) -> None:
    from geodetect.sources.stac import StacReader, name_of

    reader, failed = StacReader(gathered.options, gathered.failures, gathered.lists), len(gathered.failures)
    if reader.is_api(source):
        gathered.services.append(Service(STAC_API, source.location, entry.acquired))
        return
    scenes = [each.source for each in reader.scenes(source)]
    for scene in scenes:
        gathered.add(replace(scene, acquired=entry.acquired or scene.acquired, masks=scene.masks + entry.masks))
    if not scenes and len(gathered.failures) == failed:
        is_filtered = gathered.options.when or gathered.options.collections
        remedy = "Check --collection and --when" if is_filtered else "Give an item, or a collection that links to some"
        raise SceneError(f"{name_of(source)} holds no STAC item{' that is asked for' * bool(is_filtered)}. {remedy}.")


def _expand(gathered: Gathered, entry: Entry) -> None:
    source = Source.of(entry.place)
    path = source.location
    suffix = PurePath(path).suffix.lower()
    if source.is_file and not _exists(path) and set(path) & set("*?["):
        _expand_pattern(gathered, replace(entry, place=path))
    elif source.is_file and _exists(path) and is_delivery(path):
        gathered.add_delivery([path], entry)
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
