"""What was stored in format 1 opens whole, and the examples in the docs of that release still run."""

import json
import shlex
import shutil
from pathlib import Path

import geopandas
import pandas
import pytest

import geodetect
from geodetect.cli import main
from geodetect.models.loading import load_detector
from geodetect.scanning.progress import Progress
from tests.inventories.scenes import read
from tests.released.make_format1 import draw_project
from tests.results.gis import assert_sound, blob, columns, edit, query

STORED = Path(__file__).with_name("format1")
AIRFIELD = "airfield_2024-05-31.tif"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    draw_project(folder := tmp_path_factory.mktemp("drawn"))
    return folder


@pytest.fixture(autouse=True)
def project(drawn, tmp_path, monkeypatch):
    """In another folder than the results name."""
    for folder in (drawn, STORED):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def work_in_the_scan():
    judged = query("scan.gpkg", "SELECT id, label, review, serial, zone, geom FROM detections WHERE id <= 2")
    noted = query("scan.gpkg", "SELECT id, serial, zone FROM detections WHERE serial NOT NULL")
    drawn = query("scan.gpkg", "SELECT geom FROM detections WHERE score IS NULL")
    return (
        judged,
        noted,
        drawn,
        query("scan.gpkg", "SELECT name, checked FROM counts"),
        query("scan.gpkg", "SELECT * FROM [my notes]"),
    )


@pytest.mark.parametrize("rescans", [False, True])
def test_a_reviewed_scan_keeps_its_work_and_ids(rescans):
    moved = read("scan.gpkg").geometry[3].buffer(6, join_style="mitre")
    edit("scan.gpkg", "UPDATE detections SET geom = ? WHERE id = 4", blob(moved))
    before = work_in_the_scan()
    for _ in range(2):
        if rescans:
            geodetect.scan(AIRFIELD, "aircraft", aoi="aprons.geojson", output="scan.gpkg", overwrite=True)
        else:
            geodetect.refresh("scan.gpkg")
        assert work_in_the_scan() == before
        found = read("scan.gpkg").set_index("id")
        assert sorted(found.index) == [*range(1, 10), *[10] * rescans, 11]
        assert (found.loc[9, "photo"], found.loc[11, "review"]) == (b"\x89PNG\0\xff", "drawn")
        assert found.geometry[4].equals(moved)
        assert found.loc[4, "width_m"] == pytest.approx(moved.bounds[2] - moved.bounds[0], abs=0.05)
        assert read("scan.gpkg", "counts")["count"].sum() == 9 + rescans
    assert columns("scan.gpkg", "counts")["checked"] == "DATE"
    assert not query("scan.gpkg", """SELECT 1 FROM gpkg_metadata WHERE metadata LIKE '%FORMAT">1<%'""")
    assert_sound("scan.gpkg")


def test_an_inventory_gains_its_history_and_goes_on_from_another_folder():
    register = geodetect.refresh("inventory.gpkg")["register"]
    assert register["gd_status"].tolist() == ["detected", "gone", "detected"]
    assert "gone" in query("inventory.gpkg", "SELECT styleQML FROM layer_styles WHERE f_table_name = 'register'")[0][0]
    before = read("inventory.gpkg")
    result = geodetect.inventory(["2023", "2024"], "tpp", aoi="register.csv", buffer=1500, output="inventory.gpkg")
    kept = result.detections.set_index("id").loc[before["id"]]
    assert kept.intersects(before.centroid, align=False).all()
    assert (kept["review"].fillna("").tolist(), kept["sightings"].tolist()) == (["accepted", "", ""], [1, 2, 1])
    assert (len(result.scenes.records), query("inventory.gpkg", "SELECT visited FROM register")) == (
        7,
        [(None,), (1,), (None,)],
    )
    assert_sound("inventory.gpkg")


def test_changes_and_evaluate_read_it_without_changing_it():
    stored = Path("inventory.gpkg").read_bytes()
    geodetect.changes("inventory.gpkg", "inventory.gpkg", output="changes.gpkg", overwrite=True, report="changes.html")
    assert query("changes.gpkg", "SELECT id, change, note FROM changes WHERE note NOT NULL") == [
        (2, "unchanged", "seen")
    ]
    assert (
        geodetect.evaluate("scan.gpkg", read("scan.gpkg")[["geometry"]].assign(label="aircraft"))["by_label"][
            "aircraft"
        ]["hits"]
        == 7
    )
    assert Path("inventory.gpkg").read_bytes() == stored


def test_a_model_file_gives_the_finds_that_it_gave():
    found, then = geodetect.scan(AIRFIELD, model="jets.safetensors"), geopandas.read_file("jets.geojson")
    assert len(found) == len(then) > 5
    assert set(found["model"]) == set(then["model"])
    assert sorted(found["lon"]) == pytest.approx(sorted(then["lon"]), abs=2e-5)
    assert geodetect.info("jets.safetensors")["moves"] is True


COMMANDS = """
scan scene.tif --target tpp -o plants.gpkg
scan airport.tif --target aircraft -o aircraft.gpkg --report aircraft.html
scan airport.tif --target aircraft --aoi aprons.geojson -o aircraft.gpkg --overwrite
inventory imagery/ --target tpp --register known-sites.csv -o sites.gpkg
inventory imagery/2023 --target tpp --register plants.xlsx -o 2023.gpkg
inventory imagery/2024 --target tpp --register plants.xlsx -o 2024.gpkg --report 2024.html
changes 2023.gpkg 2024.gpkg -o changes.gpkg --report changes.html --overwrite
scan airport.tif --model jets.safetensors -o second.gpkg
scan airport.tif --target aircraft --min-score 0 -o all.gpkg
evaluate all.gpkg aircraft.gpkg --json
info scene.tif
info imagery/2023
info aircraft
info jets.safetensors
"""


def test_the_examples_in_its_docs_run(capsys):
    Path("imagery").mkdir()
    shutil.copy("2023/northfield_2023-06-14.tif", "scene.tif")
    for year in ("2023", "2024"):
        Path("imagery", year).mkdir()
        shutil.copy(next(Path(year).glob("south*")), Path("imagery", year))
    Path(AIRFIELD).rename("airport.tif")
    for name in ("known-sites.csv", "sites.csv"):
        shutil.copy("register.csv", name)
    pandas.read_csv("register.csv").to_excel("plants.xlsx", index=False)
    for command in COMMANDS.strip().splitlines():
        assert main(shlex.split(command)) == 0, command

    capsys.readouterr()
    main(shlex.split("scan scene.tif --target tpp -o plants.gpkg --overwrite --progress json"))
    summary = json.loads(capsys.readouterr().err.splitlines()[-1])
    documented = "text detections confident candidates parts windows second_looks area_km2 seconds output"
    assert set(documented.split()) <= set(summary)

    class Counting(Progress):
        steps = 0

        def advance(self, stage, done, total):
            self.steps += 1

    assert len(geodetect.scan("airport.tif", target="aircraft")) == 10
    assert (
        len(geodetect.scan("scene.tif", model=load_detector("tpp"), min_score=0.7, progress=(counting := Counting())))
        == 1
    )
    assert counting.steps
    assert len(geodetect.scan("scene.tif", target="tpp", aoi="sites.csv", buffer=2000, output="mine.gpkg")) == 1
    assert "tpp" in geodetect.info("scene.tif")["fit_for"]
    result = geodetect.inventory(["imagery/2024"], "tpp", register="plants.xlsx", output="2024.gpkg")
    assert (len(result.detections), result.failures, "register" in result.layers) == (0, {}, True)
    assert geodetect.changes("2023.gpkg", "2024.gpkg")["change"].tolist() == ["gone"]
