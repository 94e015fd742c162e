"""Whatever the user edits and whatever is run, in any order, no edit is lost and the totals are right."""

import shutil
import tempfile
from pathlib import Path
from unittest import mock

import geopandas
import pandas
import pytest
import shapely
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import geodetect
from geodetect.results.layer_edits import LayerEdits
from tests.inventories.scenes import lon_lat, read, scene
from tests.results.gis import assert_sound, blob, columns, edit, query
from tests.scanning.shapes import UTM, ShapeDetector, on_map

STANDS = [(x, y, x + 24, y + 24) for y in (30, 110) for x in (20, 90, 160, 230)]
DAYS = {"2024-05-01": ([0, 1, 2, 5], [3, 6]), "2024-06-01": ([0, 2, 7], [1]), "2024-07-01": ([], [])}  # sure, weak
ZONES = {"west": (0, 0, 140, 200), "east": (140, 0, 300, 200)}
FIND_LAYERS = ("detections", "candidates")
LAYERS = (*FIND_LAYERS, "parts", "coverage", "sightings", "counts", "register", "inventory_scenes")
VALUES = {
    "BOOLEAN": 1,
    "TINYINT": -7,
    "SMALLINT": 300,
    "MEDIUMINT": 70_000,
    "INTEGER": 9007199254740993,
    "FLOAT": 0.1,
    "DOUBLE": 1 / 3,
    "TEXT": "1.10",
    "TEXT(20)": "=1+1 '; ü",
    "BLOB": b"\x89PNG\x00\xff",
    "DATE": "2024-05-31",
    "DATETIME": "2024-05-31T10:00:00.000+02:00",
}
any_row = st.integers(0, 99)
run_options = st.fixed_dictionaries(
    {
        "zones": st.sampled_from([("west", "east"), ("west", "east"), ("east",), ()]),
        "is_masked": st.booleans(),
        "min_score": st.sampled_from([None, 0.2, 0.95]),
        "digest": st.sampled_from("01"),
        "overwrite": st.booleans(),
        "has_register": st.booleans(),
    }
)


class Killed(BaseException):
    pass


class Project(RuleBasedStateMachine):
    @initialize(moves=st.booleans())
    def start(self, moves):
        self.root = Path(tempfile.mkdtemp())
        self.folder, self.moves, self.edits = self.root / "0", moves, 0
        self.find_cells = {}  # by id and field: the value as SQL quotes it
        self.notes = []  # layer, field, type, quoted value
        self.own_layers = {}
        self.was_scanned = False  # an inventory then needs --overwrite
        self.add_scene("2024-05-01")
        self.inventory(self.usual())

    def teardown(self):
        shutil.rmtree(getattr(self, "root", ""), ignore_errors=True)

    @property
    def out(self):
        return self.folder / "out.gpkg"

    def usual(self):
        return {
            "zones": tuple(ZONES),
            "is_masked": False,
            "min_score": None,
            "digest": "0",
            "overwrite": False,
            "has_register": True,
        }

    def options(self, zones, is_masked, min_score, digest, overwrite, has_register):
        shapes = [on_map(*ZONES[name]) for name in zones]
        sites = pandas.DataFrame([("Field", *lon_lat(100, 100))], columns=["name", "lon", "lat"])
        return {
            "model": ShapeDetector(moves=self.moves, digest=digest * 64),
            "aoi": geopandas.GeoDataFrame({"name": zones}, geometry=shapes, crs=UTM) if zones else None,
            "mask": on_map(80, 0, 130, 200) if is_masked else None,
            "min_score": min_score,
            "overwrite": overwrite,
            "register": sites if has_register else None,
            "output": self.out,
        }

    def pick_find(self, row):
        finds = [
            (layer, find) for layer in FIND_LAYERS for (find,) in query(self.out, f"SELECT id FROM {layer}") if find
        ]
        return finds[row % len(finds)] if finds else (None, None)

    def set_cell(self, row, field, value):
        layer, find = self.pick_find(row)
        if layer:
            edit(self.out, f"UPDATE {layer} SET {field} = ? WHERE id = ?", value, find)
            self.find_cells[find, field] = query(self.out, f"SELECT quote({field}) FROM {layer} WHERE id = ?", find)

    @rule(row=any_row, verdict=st.sampled_from(["accepted", "rejected", "Rejected "]))
    def judge(self, row, verdict):
        self.set_cell(row, "review", verdict)

    @rule(row=any_row, x=st.integers(0, 260), y=st.integers(0, 160))
    def move(self, row, x, y):
        self.set_cell(row, "geom", blob(on_map(x + 0.25, y, x + 33, y + 21)))

    @rule(row=any_row)
    def relabel(self, row):
        self.set_cell(row, "label", "airliner")

    @rule(x=st.integers(0, 260), y=st.integers(0, 160), layer=st.sampled_from(FIND_LAYERS))
    def draw(self, x, y, layer):
        self.edits += 1
        drawn = blob(on_map(x + 0.25, y, x + 25, y + 25 + self.edits / 100))
        edit(self.out, f"INSERT INTO {layer} (geom) VALUES (?)", drawn)
        self.notes.append((FIND_LAYERS, "geom", None, f"X'{drawn.hex().upper()}'"))

    @rule(layer=st.sampled_from(LAYERS), kind=st.sampled_from(list(VALUES)), row=any_row)
    def add_field(self, layer, kind, row):
        if not columns(self.out, layer):
            return
        self.edits += 1
        field, fids = f"own_{self.edits}", query(self.out, f"SELECT fid FROM {layer}")
        edit(self.out, f"ALTER TABLE {layer} ADD COLUMN {field} {kind}")
        self.notes.append(((layer,), field, kind, None))
        if fids:
            edit(self.out, f"UPDATE {layer} SET {field} = ? WHERE fid = ?", VALUES[kind], *fids[row % len(fids)])
            ((value,),) = query(self.out, f"SELECT quote({field}) FROM {layer} WHERE {field} NOT NULL")
            self.notes.append((FIND_LAYERS if layer in FIND_LAYERS else (layer,), field, None, value))
            if layer in FIND_LAYERS and (
                find := query(self.out, f"SELECT id FROM {layer} WHERE {field} NOT NULL")[0][0]
            ):
                self.find_cells[find, field] = [(value,)]

    @rule()
    def add_layer(self):
        name = f"mine {len(self.own_layers)}"
        geopandas.GeoDataFrame({"what": ["x"]}, geometry=[shapely.Point(1, 2)], crs=4326).to_file(self.out, layer=name)
        self.own_layers[name] = query(self.out, f'SELECT * FROM "{name}"')

    @rule(day=st.sampled_from(list(DAYS)))
    def add_scene(self, day):
        sure, weak = ([STANDS[stand] for stand in stands] for stands in DAYS[day])
        parts = [(left + 2, top + 2, left + 7, top + 7) for left, top, _, _ in sure[:1]]
        scene(self.folder / f"in/{day}.tif", sure, (0, 0, 300, 200), weak, parts)

    @precondition(lambda self: len(list(self.folder.glob("in/*"))) > 1)
    @rule(row=any_row)
    def drop_scene(self, row):
        scenes = sorted(self.folder.glob("in/*"))
        scenes[row % len(scenes)].unlink()

    @rule()
    def move_project(self):
        self.folder = self.folder.rename(self.root / str(int(self.folder.name) + 1))

    @rule(options=run_options)
    def inventory(self, options):
        overwrite = options["overwrite"] or self.was_scanned
        geodetect.inventory(self.folder / "in", **self.options(**options | {"overwrite": overwrite}))
        self.was_scanned = False
        self.check_totals()

    @rule(options=run_options, row=any_row)
    def scan(self, options, row):
        scenes, given = sorted(self.folder.glob("in/*")), self.options(**options | {"overwrite": True})
        del given["register"]
        self.was_scanned = True
        geodetect.scan(scenes[row % len(scenes)], **given)
        self.check_totals()

    @rule(options=run_options, layers_written=st.integers(0, 3))
    def killed_while_writing(self, options, layers_written):
        before, finish, calls = self.dump(), LayerEdits.finish, iter(range(99))

        def finish_and_die(edits):
            finish(edits)
            if next(calls) == layers_written:
                raise Killed

        with mock.patch.object(LayerEdits, "finish", finish_and_die), pytest.raises(Killed):
            self.inventory(options)
        assert self.dump() == before

    @rule()
    def refresh(self):
        geodetect.refresh(self.out)
        self.check_totals()
        settled = self.dump()
        geodetect.refresh(self.out)
        assert self.dump() == settled

    def dump(self):
        return {layer: query(self.out, f"SELECT * FROM {layer}") for layer in LAYERS if columns(self.out, layer)}

    def holding(self, layers, field):
        return [layer for layer in layers if field in columns(self.out, layer)]

    @invariant()
    def every_edit_is_kept(self):
        for (find, field), value in self.find_cells.items():
            selects = (f"SELECT quote({field}) FROM {layer} WHERE id = ?" for layer in self.holding(FIND_LAYERS, field))
            assert [row for select in selects for row in query(self.out, select, find)] == value
        moved = {value[0][0] for (_, field), value in self.find_cells.items() if field == "geom"}
        for layers, field, kind, value in self.notes:
            if kind:
                assert columns(self.out, layers[0])[field] == kind
            elif field != "geom" or not moved:  # a drawn box may since have been moved
                selects = (f"SELECT 1 FROM {layer} WHERE quote({field}) = ?" for layer in self.holding(layers, field))
                assert sum(len(query(self.out, select, value)) for select in selects) == 1
        for name, rows in self.own_layers.items():
            assert query(self.out, f'SELECT * FROM "{name}"') == rows

    def check_totals(self):
        """Against a count made from the layers as a user would make it."""
        assert_sound(self.out)
        found, near = read(self.out), read(self.out, "candidates")
        assert pandas.concat([found["id"], near["id"]]).is_unique
        assert not near["review"].isin(["accepted", "drawn"]).any()
        assert found["width_m"].tolist() == pytest.approx((found.bounds.maxx - found.bounds.minx).tolist(), abs=0.05)
        if not columns(self.out, "counts"):
            return
        found = found[found["review"].fillna("").str.strip().str.lower() != "rejected"]
        shown = set(read(self.out, "coverage").dropna(subset="geometry")["acquired"])
        sightings = read(self.out, "sightings") if columns(self.out, "sightings") else None
        for zone in read(self.out, "counts").dropna(subset="count").itertuples():
            assert zone.acquired in shown
            inside = found[found.centroid.intersects(zone.geometry)]
            then = inside["acquired"] == zone.acquired
            if self.moves or (len(shown) == 1 and then.all()):
                assert zone.count == then.sum()
            else:  # a plant counts on its own date, and at most on the others that it was sighted on
                sighted = [] if sightings is None else sightings["detection_id"][sightings["acquired"] == zone.acquired]
                most = (then | inside["id"].isin(sighted)) if len(shown) > 1 else inside["id"].notna()
                assert then.sum() <= zone.count <= most.sum()


TestProject = Project.TestCase
TestProject.settings = settings(
    max_examples=20, stateful_step_count=22, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
