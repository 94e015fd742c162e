"""Known sites against what was found."""

import geopandas
import pandas
import pytest
import shapely

import geodetect
from geodetect.inputs.register import read_register
from tests.inventories.scenes import lon_lat, read, review, run, scene
from tests.results.gis import blob, edit
from tests.scanning.shapes import UTM, ShapeDetector, draw, north_up, on_map, save


@pytest.fixture
def plants():
    return ShapeDetector(gsd_m=2.0)


def write_register(path, **places_m):
    rows = [(name, *(lon_lat(*place) if place else (None, None))) for name, place in places_m.items()]
    pandas.DataFrame(rows, columns=["name", "lon", "lat"]).assign(status="operating").to_csv(path, index=False)
    return path


def wide_scene(path, boxes_m):
    return save(path, draw(2600, 700, [[side // 2 for side in box] for box in boxes_m]), gsd=2)


def test_each_site_is_detected_not_detected_or_not_covered(tmp_path, plants):
    imagery = wide_scene(tmp_path / "a.tif", [(200, 500, 500, 800), (4800, 100, 5000, 300)])
    geopandas.GeoSeries([on_map(3300, 550, 3600, 850)], crs=UTM).to_file(tmp_path / "cloud.gpkg")
    register = write_register(
        tmp_path / "sites.csv",
        unit_1=(300, 600),
        unit_2=(1100, 600),
        closed=(2000, 700),
        clouded=(3450, 700),
        beside_cloud=(3050, 700),
        abroad=(90_000, 0),
        lost=None,
    )
    out = tmp_path / "out.gpkg"
    geodetect.inventory(imagery, model=plants, register=register, mask=tmp_path / "cloud.gpkg", output=out)
    sites, found = read(out, "register"), read(out).sort_values("lon")
    assert sites["gd_status"].tolist() == [*["detected"] * 2, "not detected", *["not covered"] * 3, "no coordinates"]
    assert sites["gd_distance_m"][:2].tolist() == pytest.approx([0, 600], abs=1)
    assert sites["gd_detection_id"].dropna().tolist() == [found["id"].iloc[0]] * 2
    assert set(sites["status"]) == {"operating"}
    assert geopandas.list_layers(out)["name"][0] == "detections"
    assert found["unregistered"].tolist() == [False, True]

    review(out, {found["id"].iloc[0]: "rejected"})
    geodetect.inventory(imagery, model=plants, mask=tmp_path / "cloud.gpkg", output=out)
    assert read(out, "register")["gd_status"][:2].tolist() == ["not detected"] * 2


def test_neighbouring_plants_each_get_their_row(tmp_path, plants):
    imagery = wide_scene(tmp_path / "a.tif", [(200, 500, 400, 700), (900, 500, 1100, 700)])
    register = write_register(tmp_path / "sites.csv", west=(300, 600), east=(620, 600))
    result = geodetect.inventory(imagery, model=plants, register=register)
    assert result.layers["register"]["gd_distance_m"].tolist() == pytest.approx([0, 280], abs=1)
    assert not result.detections["unregistered"].any()


def test_an_airfield_stands_for_all_its_aircraft(tmp_path, aircraft):
    imagery = scene(tmp_path / "a.tif", [(50, 50, 80, 80), (150, 50, 180, 80), (850, 50, 880, 80)], (0, 0, 900, 200))
    register = write_register(tmp_path / "sites.csv", field=(100, 100))
    found = geodetect.inventory(imagery, model=aircraft, register=register).detections
    assert found.sort_values("lon")["unregistered"].tolist() == [False, False, True]


def test_polygons_in_another_crs_are_sites_too(tmp_path, detector):
    sites = geopandas.GeoDataFrame({"fid": ["x"]}, geometry=[on_map(100, 100, 3000, 300)], crs=UTM).to_crs(3857)
    sites.to_file(tmp_path / "sites.shp")
    imagery, out = scene(tmp_path / "a.tif", [(150, 150, 200, 200)]), tmp_path / "out.gpkg"
    geodetect.inventory(imagery, model=detector, register=tmp_path / "sites.shp", output=out)
    (site,) = read(out, "register").itertuples()
    assert (site.site_fid, site.gd_status, site.gd_distance_m, site.geometry.geom_type) == ("x", "detected", 0, "Point")


def test_beside_geojson_the_register_is_a_csv_whose_names_stay_text(tmp_path, cheap_commands, capsys):
    register = write_register(tmp_path / "sites.csv", **{"=1+1": (60, 60)})
    imagery, out = scene(tmp_path / "a.tif", [(50, 50, 90, 90)]), tmp_path / "out.geojson"
    status, events = run(capsys, "inventory", imagery, "--target", "tpp", "--register", register, "-o", out)
    assert (status, events[-1]["detected"], events[-1]["unregistered"]) == (0, 1, 0)
    table = pandas.read_csv(tmp_path / "out_register.csv")
    assert table[["name", "gd_status", "gd_detection_id"]].to_numpy().tolist() == [["'=1+1", "detected", 1]]


def test_the_real_register(data, tmp_path, plants):
    """A plant is drawn 400 m from a point that several rows share."""
    register = data / "thermal-plant-register.csv"
    sites = read_register(str(register))
    assert (len(sites), sites["capacity_mw"].dtype, int(sites.geometry.isna().sum())) == (8656, float, 0)
    shared = sites[sites.duplicated(["latitude", "longitude"], keep=False)].sort_values(["latitude", "longitude"])
    crs = shared[:1].estimate_utm_crs()
    point = shared[:1].to_crs(crs).geometry.iloc[0]
    transform = north_up(2, point.x - 600, point.y + 600)
    imagery = save(tmp_path / "a.tif", draw(800, 600, [(500, 250, 650, 350)]), crs=crs, transform=transform)
    geodetect.inventory(imagery, model=plants, register=register, output=tmp_path / "out.gpkg")
    matched = read(tmp_path / "out.gpkg", "register")
    assert matched["name"].tolist() == sites["name"].tolist()
    assert matched.loc[shared.index[:2], "gd_distance_m"].tolist() == pytest.approx([400, 400], abs=10)
    assert (matched["gd_status"] == "not covered").sum() > 8640


def test_the_register_may_be_the_area_of_interest_too(tmp_path, plants):
    imagery = wide_scene(tmp_path / "a.tif", [(600, 600, 800, 800)])
    register = write_register(tmp_path / "sites.csv", open=(700, 700), closed=(2500, 700), gone=(4300, 700))
    layers = geodetect.inventory(imagery, model=plants, register=register, aoi=register, buffer=400).layers
    assert layers["register"]["gd_status"].tolist() == ["detected", "not detected", "not detected"]
    assert layers["counts"]["count"].tolist() == [1, 0, 0]


PLANT = (600, 600, 800, 800)


def history(tmp_path, model, years, sites=None, **options):
    """`years` maps each to the sure and the weak boxes of a scene 3 km wide."""
    for year, (sure, weak) in years.items():
        halved = ([[side // 2 for side in box] for box in boxes] for boxes in (sure, weak))
        save(tmp_path / f"{year}-06-01.tif", draw(1500, 700, *halved), gsd=2)
    register = write_register(tmp_path / "sites.csv", **sites or {"Brook": (700, 700)})
    result = geodetect.inventory(
        tmp_path / "*.tif", model=model, register=register, output=tmp_path / "out.gpkg", **options
    )
    return result.layers["register"]


def years_of(site):
    return [
        None if pandas.isna(time) else time.year for time in site[["gd_first_seen", "gd_last_seen", "gd_last_looked"]]
    ]


@pytest.mark.parametrize(
    ("last", "status", "reason", "years"),
    [
        (([PLANT], []), "detected", "find 1 lies on it", [2012, 2020, 2020]),
        (([], []), "gone", "find 1 of 2016-06-01 is not there on 2020-06-01", [2012, 2016, 2020]),
        (([], [PLANT]), "uncertain", "only near miss 1, 0 m away", [2012, 2016, 2020]),
    ],
)
def test_the_latest_clear_imagery_decides(tmp_path, plants, last, status, reason, years):
    site = history(tmp_path, plants, {2008: ([], []), 2012: ([PLANT], []), 2016: ([PLANT], []), 2020: last}).iloc[0]
    assert (site["gd_status"], site["gd_reason"], years_of(site)) == (status, reason, years)


def test_later_imagery_that_hides_the_plant_says_nothing_of_it(tmp_path, plants):
    pixels = draw(1500, 700)
    pixels[:, :, 700:] = 0
    save(tmp_path / "2020-06-01.tif", pixels, gsd=2, nodata=0)
    site = history(tmp_path, plants, {2012: ([(1500, 600, 1700, 800)], [])}).iloc[0]
    assert (site["gd_status"], years_of(site)) == ("detected", [2012, 2012, 2012])


def test_gone_follows_the_models_own_threshold_in_the_register_and_in_changes(tmp_path):
    """The weak box scores 0.3."""
    for threshold, expected in ((0.225, "gone"), (0.5, "uncertain")):
        model = ShapeDetector(gsd_m=2.0, threshold=threshold)
        assert (
            history(tmp_path, model, {2012: ([], [PLANT]), 2020: ([], [])}, min_score=0.1)["gd_status"][0] == expected
        )
        results = [tmp_path / f"{year}.gpkg" for year in (2012, 2020)]
        for result in results:
            geodetect.scan(
                tmp_path / f"{result.stem}-06-01.tif", model=model, min_score=0.1, output=result, overwrite=True
            )
        assert geodetect.changes(*results)["change"].tolist() == [expected]


def test_an_accepted_plant_counts_on_its_own_date_only(tmp_path, plants):
    years = {2012: ([], [PLANT]), 2020: ([], [])}
    assert history(tmp_path, plants, years)["gd_status"][0] == "not detected"
    review(tmp_path / "out.gpkg", {1: "accepted"}, "candidates")
    site = geodetect.refresh(tmp_path / "out.gpkg")["register"].iloc[0]
    assert (site["gd_status"], years_of(site)) == ("gone", [2012, 2012, 2020])


def test_a_find_is_its_nearest_plants_and_none_of_a_site_outside_the_imagery(tmp_path, plants):
    sites = {
        "Alder": (900, 700),
        "Alder unit 2": (1300, 700),
        "Birch": (1200, 700),
        "Cedar": (1700, 700),
        "Out": (-300, 700),
    }
    register = history(tmp_path, plants, {2020: ([PLANT], [])}, sites)
    assert register["gd_status"].tolist() == ["detected", "detected", "uncertain", "uncertain", "not covered"]
    assert register["gd_reason"][2] == "find 1, 400 m away, is nearer to Alder"
    assert read(tmp_path / "out.gpkg")["site"].tolist() == ["Alder"]


def test_the_match_distance_is_remembered_and_a_corrected_site_stays_corrected(tmp_path, plants):
    years, sites, out = {2020: ([PLANT], [])}, {"Brook": (1200, 700)}, tmp_path / "out.gpkg"
    assert history(tmp_path, plants, years, sites, match_distance=300)["gd_status"][0] == "not detected"
    assert geodetect.refresh(out)["register"]["gd_status"][0] == "not detected"
    edit(out, "UPDATE register SET status = 'closed', geom = ?", blob(shapely.Point(lon_lat(900, 700)), 4326))
    site = history(tmp_path, plants, years, sites, match_distance=300).iloc[0]
    assert (site["gd_status"], site["status"], round(site["gd_distance_m"])) == ("detected", "closed", 100)


def test_a_site_where_tiles_of_two_dates_meet_is_covered(tmp_path, detector):
    tiles = [scene(tmp_path / f"2024-05-0{n + 1}.tif", extent=(400 * n, 0, 400 * n + 400, 600)) for n in (0, 1)]
    register = write_register(tmp_path / "sites.csv", Edge=(400, 300))
    assert (
        geodetect.inventory(tiles, model=detector, register=register).layers["register"]["gd_status"][0]
        == "not detected"
    )


def test_confirming_that_a_site_has_none_ends_the_doubt_until_newer_imagery_comes(tmp_path, plants):
    register, out = write_register(tmp_path / "sites.csv", doubtful=(400, 400)), tmp_path / "out.gpkg"

    def status_with(day):
        imagery = save(tmp_path / f"{day}.tif", draw(500, 500, weak=[(150, 150, 250, 250)]), gsd=2)
        geodetect.inventory(imagery, model=plants, register=register, output=out)
        return read(out, "register")["gd_status"].item()

    assert status_with("2023-06-14") == "uncertain"
    edit(out, "ALTER TABLE register ADD COLUMN confirmed_none TEXT")
    edit(out, "UPDATE register SET confirmed_none = '2023-06-14'")
    assert status_with("2023-06-14") == "not detected"
    assert status_with("2024-06-09") == "uncertain"
