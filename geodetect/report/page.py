"""The report: one HTML file, which needs no network and no other file."""

import json
import re
from datetime import UTC, datetime
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

import geodetect
from geodetect.report import wording
from geodetect.report.answer import answer_of, measured_scores, models_of
from geodetect.report.chart import counts_over_time
from geodetect.report.handout import Handout
from geodetect.report.illustrating import Illustrated, caption, illustrated, lost_scenes
from geodetect.report.imagery import Imagery
from geodetect.report.listings import listings_of
from geodetect.report.map_layers import map_data
from geodetect.report.subjects import NO_SCENE
from geodetect.report.tables import Column, Table, image_tag
from geodetect.report.templating import template
from geodetect.scanning.progress import Progress

_FILE_BYTES = 23_500_000  # mail servers commonly stop at 25 MB
_LEAST_PICTURE_BYTES, _MOST_PICTURE_BYTES = 2_000_000, 14_000_000
_BASE64_GROWTH = 1.37  # with each picture's tag and description


def write_page(path: Path, handout: Handout, progress: Progress) -> None:
    listings = listings_of(handout)
    with Imagery(handout) as imagery:
        map_json = json.dumps(map_data(handout, listings, imagery, progress), separators=(",", ":"), allow_nan=False)
        left = _FILE_BYTES - len(map_json) - sum(listing.table.text_bytes for listing in listings)
        room = min(max(left, _LEAST_PICTURE_BYTES), _MOST_PICTURE_BYTES) / _BASE64_GROWTH
        tables = [_with_pictures(each, handout) for each in illustrated(handout, listings, imagery, room, progress)]
        lost = lost_scenes(handout, imagery)
    for sentence in lost:
        progress.message(sentence)

    charts = []
    zones = next((listing for listing in listings if listing.table.name == "zones"), None)
    if handout.derived and (over_time := counts_over_time(handout, handout.derived, zones)):
        charts = over_time[1]
        tables.insert(0 if handout.target.moves else len(tables), over_time[0])
    if handout.failures:
        columns = [
            Column("scene", list(handout.failures), False),
            Column("cause", list(handout.failures.values()), False),
        ]
        tables.append(Table("failures", "Scenes that could not be scanned", columns))

    contents = {
        "answer": answer_of(handout),
        "version": geodetect.__version__,
        "written": wording.day(datetime.now(UTC)),
        "lost": lost,
        "tables": tables,
        "charts": charts,
        "models": _models(handout),
        "min_scores": [f"{score:g}" for score in sorted(set(handout.scenes["min_score"].dropna()))],
        "map_json": Markup(map_json.replace("<", r"\u003c")),
        "tables_json": {table.name: _for_the_script(table) for table in tables},
        "leaflet_js": _leaflet("leaflet.js"),
        "leaflet_css": _leaflet("leaflet.css"),
    }
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(template("page.html").generate(contents))


def _with_pictures(each: Illustrated, handout: Handout) -> Table:
    table, pictures = each.listing.table, each.pictures
    for (heading, subjects), column in zip(each.listing.subjects.items(), pictures.columns, strict=True):
        cells = np.where((subjects.scenes == NO_SCENE) & subjects.are_sites, "", "no picture").astype(object)
        cells[pictures.rows_with_room :] = "left out"
        for row, picture in column.items():
            cells[row] = image_tag(picture.jpeg, caption(picture, handout))
        table.pictures[heading] = cells.tolist()
    table.notes += filter(None, [each.left_out])
    return table


def _for_the_script(table: Table) -> dict[str, Any]:
    return {
        "pictures": list(table.pictures),
        "columns": [
            {"heading": column.heading, "isNumber": column.is_number, "choices": column.choices}
            for column in table.columns
        ],
        "menus": table.menus,
        "statuses": [{"name": name, "colour": status.colour} for name, _, status in table.legend],
        "kinds": table.kinds,
        "folded": table.folded,
        "foldedLine": table.folded_line,
    }


def _models(handout: Handout) -> list[dict[str, Any]]:
    labels = (*handout.target.labels, *handout.target.part_labels)
    return [
        {
            "name": name,
            "about": about,
            "scores": {
                wording.label_in_words(label): scores
                for label, scores in (measured_scores(about, labels) if about else {}).items()
            },
        }
        for name, about in models_of(handout).items()
    ]


def _leaflet(name: str) -> Markup:
    """Without what would name another file."""
    path = Path(str(distribution("xstatic-leaflet").locate_file(f"xstatic/pkg/leaflet/data/{name}")))
    return Markup(re.sub(r"//# sourceMappingURL=.*|url\(images/.*?\)", "", path.read_text(encoding="utf-8")))
