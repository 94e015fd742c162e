"""A KMZ for Google Earth: a folder for each layer, with named, coloured and dated placemarks and their pictures."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pandas
import shapely
from markupsafe import Markup, escape

from geodetect.geometry.geodesy import to_wgs84
from geodetect.report import wording
from geodetect.report.answer import answer_of, models_of
from geodetect.report.handout import Handout
from geodetect.report.illustrating import Illustrated, caption, illustrated, lost_scenes
from geodetect.report.imagery import Imagery
from geodetect.report.listings import listings_of
from geodetect.report.tables import Column, Table
from geodetect.report.templating import template
from geodetect.scanning.progress import Progress

_PICTURE_BYTES = 15_000_000
_LAYER_OF_TABLE = {"register": "register", "zones": "counts"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MOST_LABELS = 200  # more names would hide the ground. They still show under the pointer


@dataclass(frozen=True)
class _Folder:
    name: str
    notes: list[str]
    colours: list[str]  # as KML writes them. A placemark's style is its place in this list
    has_labels: bool
    placemarks: Iterator[Markup]


def write_kmz(path: Path, handout: Handout, progress: Progress) -> None:
    with Imagery(handout) as imagery:
        listings = illustrated(handout, listings_of(handout), imagery, _PICTURE_BYTES, progress)
        lost = lost_scenes(handout, imagery)
    for sentence in lost:
        progress.message(sentence)
    main = next(iter(handout.layers))
    named = {_LAYER_OF_TABLE.get(each.listing.table.name, main): each for each in listings}
    folders = [_listed(name, named[name], handout) for name in handout.layers if name in named]
    folders.append(_coverage(handout.public_layers["coverage"]))
    terms = [about["terms"] for about in models_of(handout).values() if about]
    pieces = template("doc.kml").generate(answer=answer_of(handout), notes=[*lost, *terms], folders=folders)

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("doc.kml", "w") as document:  # first, since that is the one that readers open
            for piece in pieces:
                document.write(_NOT_IN_XML.sub("\ufffd", piece).encode(errors="replace"))
        for icon, image in _icons().items():
            archive.writestr(f"files/{icon}.png", image, zipfile.ZIP_STORED)
        for name, each in named.items():
            for number, column in enumerate(each.pictures.columns):
                for row, picture in column.items():
                    archive.writestr(_picture_name(name, row, number), picture.jpeg, zipfile.ZIP_STORED)


def _picture_name(layer: str, row: int, number: int) -> str:
    return f"files/{layer}-{row + 1}-{number + 1}.jpg"


def _icons() -> dict[str, bytes]:
    """White, for a style to colour. Google's own are on the network."""
    dot, square = np.zeros((2, 48, 48, 4), np.uint8)
    for grown, colour in ((3, (40, 40, 40, 255)), (0, (255, 255, 255, 255))):
        cv2.circle(dot, (24, 24), 14 + grown, colour, cv2.FILLED, cv2.LINE_AA)
        cv2.rectangle(square, (8, 8), (40, 40), colour, 7 + grown)
    return {name: cv2.imencode(".png", image)[1].tobytes() for name, image in (("dot", dot), ("square", square))}


def _listed(name: str, each: Illustrated, handout: Handout) -> _Folder:
    layer, table = each.listing.layer, each.listing.table
    first, second = (column.texts for column in table.columns[:2])
    if name == "counts":
        counts = layer["count"].map("{:.0f}".format, na_action="ignore").fillna("not seen")
        names = [f"{zone}: {count}" for zone, count in zip(first, counts, strict=True)]
    elif name == "register":
        names = first
    else:
        labels = layer["label"].fillna("find").map(wording.label_in_words)
        remarks = (
            second if name == "changes" else layer.get("site", pandas.Series(None, layer.index, object)).fillna("")
        )
        names = [
            f"{label} {number}" + f", {remark}" * bool(remark)
            for label, number, remark in zip(labels, first, remarks, strict=True)
        ]

    def pictures(row: int) -> str:
        return "".join(
            f'<p><img src="{_picture_name(name, row, number)}" width="400"><br>'
            f"{f'{heading.capitalize()}: ' * (len(each.listing.subjects) > 1)}{caption(column[row], handout)}</p>"
            for number, (heading, column) in enumerate(zip(each.listing.subjects, each.pictures.columns, strict=True))
            if row in column
        )

    notes = [f"{status}: {meaning.meaning}" for status, _, meaning in table.legend]
    notes += filter(None, [*table.notes, each.left_out])
    return _folder(name, layer, table, names, list(map(pictures, range(len(table)))), notes)


def _coverage(layer: geopandas.GeoDataFrame) -> _Folder:
    columns = [Column.of(layer[name]) for name in ("scene", "acquired", "period") if name in layer]
    notes = ["The ground that was seen clearly. Nothing is known of the rest."]
    return _folder("coverage", layer, Table("coverage", "", columns), columns[0].texts, [""] * len(layer), notes)


def _folder(
    name: str, layer: geopandas.GeoDataFrame, table: Table, names: list[str], pictures: list[str], notes: list[str]
) -> _Folder:
    fields = pandas.DataFrame(layer).drop(columns="geometry")
    data = [
        _tagged(f'<Data name="{escape(field)}"><value>', _exact_texts(values), "</value></Data>")
        for field, values in fields.items()
    ]
    facts = [_tagged(f"<b>{escape(column.heading)}:</b> ", column.texts, "<br>") for column in table.columns]
    times = _tagged("<TimeStamp><when>", _exact_texts(_times(layer)), "</when></TimeStamp>")
    shapes = _shapes(layer, has_pins=name not in ("coverage", "register"))
    first_hidden = len(table) - table.folded

    def placemarks() -> Iterator[Markup]:
        for row in range(len(layer)):
            balloon = pictures[row] + "".join(column[row] for column in facts)
            yield Markup(
                f"<Placemark><name>{escape(names[row])}</name>"
                + "<visibility>0</visibility>" * (row >= first_hidden)
                + f'<Snippet maxLines="0"/><description><![CDATA[{balloon}]]></description>{times[row]}'
                f"<styleUrl>#{name}-{table.kinds[row] if table.kinds else 0}</styleUrl>"
                f"<ExtendedData>{''.join(column[row] for column in data)}"
                f"</ExtendedData>{shapes[row]}</Placemark>"
            )

    colours = [status.colour for _, _, status in table.legend] or ["#ffffff" if name == "counts" else "#4db8ff"]
    in_kml = [f"ff{colour[5:7]}{colour[3:5]}{colour[1:3]}" for colour in colours]
    return _Folder(name, notes, in_kml, first_hidden <= _MOST_LABELS, placemarks())


def _tagged(start: str, texts: list[str], end: str) -> list[str]:
    tagged = {text: f"{start}{escape(text)}{end}" if text else "" for text in set(texts)}
    return [tagged[text] for text in texts]


def _exact_texts(values: pandas.Series) -> list[str]:
    if isinstance(values.dtype, pandas.DatetimeTZDtype):
        values = values.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return Column.of(values.astype("Int64") if values.dtype.kind == "b" else values, is_ours=False).texts


def _times(layer: geopandas.GeoDataFrame) -> pandas.Series:
    """Of the imagery that the placemark speaks of."""
    times = pandas.Series(pandas.NaT, layer.index, "datetime64[ms, UTC]")
    for name in ("gd_last_looked", "acquired_after", "acquired_before", "acquired"):
        if name in layer and isinstance(layer[name].dtype, pandas.DatetimeTZDtype):
            times = times.fillna(layer[name])
    return times


def _shapes(layer: geopandas.GeoDataFrame, has_pins: bool) -> list[str]:
    """Google Earth shows a name only at a point, so a box gets one in its middle."""
    shapes = shapely.force_2d(shapely.orient_polygons(to_wgs84(layer.geometry.to_numpy(), layer.crs)))
    texts = []
    for shape, pin in zip(shapes, shapely.point_on_surface(shapes), strict=True):
        parts = [] if shape is None or shape.is_empty else [*[pin] * has_pins, *getattr(shape, "geoms", [shape])]
        text = "".join(map(_part, parts))
        texts.append(f"<MultiGeometry>{text}</MultiGeometry>" if len(parts) > 1 else text)
    return texts


def _part(shape: shapely.Geometry) -> str:
    def coordinates(line: shapely.Geometry) -> str:
        points = " ".join(f"{x:.7f},{y:.7f}" for x, y in shapely.get_coordinates(line).tolist())
        return f"<coordinates>{points}</coordinates>"

    if not isinstance(shape, shapely.Polygon):
        return f"<Point>{coordinates(shape.centroid)}</Point>"
    rings = [("outer", shape.exterior), *(("inner", ring) for ring in shape.interiors)]
    text = "".join(
        f"<{side}BoundaryIs><LinearRing>{coordinates(ring)}</LinearRing></{side}BoundaryIs>" for side, ring in rings
    )
    return f"<Polygon>{text}</Polygon>"
