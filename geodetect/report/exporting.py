"""`export`: a stored result or comparison in another format, as its verdicts stand."""

import hashlib
import os
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath

import geopandas
import pandas

from geodetect.errors import OutputError, UsageError
from geodetect.raster.source import ARCHIVES, Source
from geodetect.report.handout import Handout
from geodetect.report.outputs import AnyOutput
from geodetect.results import formats, geopackage
from geodetect.results.cells import type_of
from geodetect.results.poses import possibly_the_users
from geodetect.results.reading import read_comparison, read_layers, read_refreshed
from geodetect.results.schema import CHANGES, FINDS, SCHEMA_OF, Layers
from geodetect.results.single_layer import read_earlier_layer
from geodetect.scanning.progress import Progress

_SAME_START = 8  # a Shapefile cuts names to ten characters, and may number the last two


@dataclass(frozen=True)
class Exported:
    handout: Handout
    labels: str | None = None  # what an export of labels holds, in words


def export_result(result: Path, path: Path, form: str | None, overwrite: bool, progress: Progress) -> Exported:
    if form not in (None, "yolo"):
        raise UsageError(f"--format is {form!r}. Give yolo, or leave the format to the output's suffix.")
    if form or path.name.lower().endswith(".coco.json"):
        from geodetect.report.label_outputs import export_labels

        handout = read_handout(result)
        return Exported(handout, export_labels(result, handout, path, bool(form), overwrite, progress))
    return Exported(_export_layers(result, path, overwrite, progress))


def _export_layers(result: Path, path: Path, overwrite: bool, progress: Progress) -> Handout:
    with AnyOutput(path, overwrite, [result], progress) as output:
        handout = read_handout(result)
        if not handout.crs and (why := output.needs_crs_because()):
            raise OutputError(f"{result} has no CRS, so {why} or a .csv.")
        if output.is_handout:
            output.check_room([], None)
            output.write_handout(handout)
            return handout
        layers = {name: _without_blobs(layer, name, progress) for name, layer in handout.public_layers.items()}
        with output.failures():
            if path.suffix.lower() == ".gpkg":
                _write_geopackage(output, layers)
            else:
                output.check_files_beside(list(layers))
                _refuse_losing_work(output.path, layers, handout)
                output.publish_single(layers)
    return handout


def read_handout(path: Path) -> Handout:
    if comparison := read_comparison(path):
        changes = read_layers(path, [CHANGES.name])[CHANGES.name]
        handout = Handout.of_comparison(comparison, changes)
    else:
        handout = Handout.of_result(*read_refreshed(path))
    return replace(handout, source_named=partial(_source_near, path.resolve().parent))


def _source_near(folder: Path, name: str) -> Source:
    """A project that was moved has its imagery at the same place relative to the result. Fingerprints check that."""
    if "://" in name or name.startswith(ARCHIVES) or os.path.exists(name):  # noqa: PTH110 (Path.exists may raise)
        return Source.of(name)
    parts = PureWindowsPath(name).parts  # which splits at either kind of slash
    places = (root.joinpath(*parts[start:]) for start in range(1, len(parts)) for root in (folder, folder.parent))
    return Source.of(next(filter(os.path.isfile, places), name))


def _without_blobs(layer: geopandas.GeoDataFrame, name: str, progress: Progress) -> geopandas.GeoDataFrame:
    """They would be written as text that nobody could read."""
    blobs = [field for field in layer.columns if field != "geometry" and type_of(layer[field]) == "BLOB"]
    for field in blobs:
        progress.message(f"The binary field `{field}` of `{name}` is not exported.")
    return layer.drop(columns=blobs)


def _refuse_losing_work(path: Path, layers: Layers, handout: Handout) -> None:
    """Whoever got the earlier export may have written in it."""
    name, layer = next(iter(layers.items()))
    earlier = read_earlier_layer(path, SCHEMA_OF[name]) if path.exists() else None
    if earlier is None:
        return
    known = {field[:_SAME_START].lower() for field in (*layer.columns, *FINDS.fields, *CHANGES.fields, "WKT")}
    known -= {field[:_SAME_START] for field in possibly_the_users(earlier.columns) if field not in layer}
    filled = earlier.columns[earlier.replace("", None).notna().any()]
    work = [f"a field `{field}`" for field in filled if str(field)[:_SAME_START].lower() not in known]
    if handout.derived and "review" in filled and "id" in earlier:
        judged = pandas.to_numeric(earlier["id"][earlier["review"].fillna("") != ""], errors="coerce")
        finds = handout.derived.finds
        work += ["verdicts"] * (not judged.isin(finds["id"][finds["is_touched"]]).all())
    if work:
        raise OutputError(f"{path} has {work[0]} that the result lacks. Delete that file, or give another name.")


def _write_geopackage(output: AnyOutput, layers: Layers) -> None:
    """Layer by layer, since our own tables, and any others in the result, may name the sender's folders."""
    if geopackage.is_geopackage(output.path):
        if output.path.with_name(f"{output.path.name}-wal").exists():
            raise OutputError(f"{output.path} is open in another program. Close it there, or give another name.")
        with closing(geopackage.connect(output.path)) as database:
            if geopackage.read_state(database, "export") != _digest(database):
                raise OutputError(
                    f"{output.path} is no export as it was written, so it may hold work that would be lost. "
                    "Delete it, or give another name."
                )
    staged = output.fresh_stage()
    geopackage.create(staged, None)
    for name, layer in layers.items():
        formats.write_layer(layer, staged, name)
    with geopackage.transaction(staged, writes=True) as database:
        for name in layers:
            geopackage.add_style(database, name, frozenset())
        geopackage.write_state(database, "export", _digest(database))
    output.publish()


def _digest(database: geopackage.Database) -> str:
    """Of every row of every layer."""
    hashed = hashlib.sha256()
    for (name,) in database.execute("SELECT table_name FROM gpkg_contents ORDER BY 1").fetchall():
        for row in database.execute(f"SELECT * FROM {geopackage.quoted(name)}"):
            hashed.update(repr((name, row)).encode())
    return hashed.hexdigest()
