"""Registers as spreadsheets save them."""

import openpyxl
import pandas
import pytest

from geodetect.errors import VectorError
from geodetect.inputs.register import read_register
from geodetect.results.schema import REGISTER

CLEAN = "name,mw,latitude,longitude\nBełchatów,5102.5,51.25,19.5\nPecém,720,-3.5,-38.75\n"
ROWS = [["name", "mw", "latitude", "longitude"], ["Bełchatów", 5102.5, 51.25, 19.5], ["Pecém", 720, -3.5, -38.75]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def from_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sites.CSV").write_text(text, encoding=encoding, errors="replace", newline="")
    return read_register(str(tmp_path / "sites.CSV"), REGISTER.fields)


def from_sheets(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "sites.xlsx")
    return read_register(str(tmp_path / "sites.xlsx"))


def assert_clean(sites):
    assert sites.drop(columns="geometry").to_numpy().tolist() == ROWS[1:]
    assert sites.get_coordinates().to_numpy().tolist() == [[19.5, 51.25], [-38.75, -3.5]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + GERMAN.replace("\n", "\r\n"),
        "sep=;\n" + GERMAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("latitude,longitude", " Lat ,LONGITUDE"),
        CLEAN.replace("latitude,longitude", "Latitude (°N),SiteLon"),
        CLEAN.replace("latitude,longitude", "Y,X"),
        '"Plants, with latitude and longitude",,,\nas of "May\n\n' + CLEAN,
        'name,mw,lat,lon\nBełchatów,"5102,5","51,25","19,5"\nPecém,720,"\u22123,5","-38,75"\n',
        "name,mw,lat,lon\nBełchatów,5102.5,51°15'N,19° 30' 00\" E\nPecém,720,S 3.5,38:45:00W\n",
        CLEAN.replace("-38.75", "321.25"),
        CLEAN.replace("5102.5,51.25", "5.1025E+03,5.125E+01"),
        CLEAN + "Total,5822.5,47.75,-19.25\n",
    ],
)
def test_a_saved_csv_reads_like_the_clean_one(tmp_path, text):
    assert_clean(from_text(tmp_path, text))


def test_the_sheet_with_coordinates_is_found(tmp_path):
    assert_clean(from_sheets(tmp_path, Notes=[["about"]], Sites=[["Plants 2024"], [], *ROWS[:2], [], ROWS[2]]))


def test_two_sheets_with_coordinates_are_named(tmp_path):
    with pytest.raises(VectorError, match="several sheets: North, South"):
        from_sheets(tmp_path, North=ROWS[:2], South=ROWS[::2])


def test_rows_without_coordinates_are_kept(tmp_path):
    sites = from_text(tmp_path, CLEAN + "A,1,,\nB,1,n/a,#DIV/0!\nC,1,0,0\nD,1,5,\nE\n")
    assert sites.loc[sites.geometry.isna(), "name"].tolist() == list("ABCDE")


def test_the_users_fields_are_kept_as_they_are(tmp_path):
    sites = from_text(
        tmp_path, "code,Name,name,fid,year,country,gd_status,lat,lon\n007,a,b,x,1990,NA,old,1,2\n1,,,,,,,1,2"
    )
    assert list(sites.columns[:6]) == ["code", "Name", "site_name", "site_fid", "year", "country"]
    assert sites.iloc[0, :6].tolist() == ["007", "a", "b", "x", 1990, "NA"]
    assert (sites["year"].dtype, "gd_status" in sites) == (pandas.Int64Dtype(), False)


def test_wkt_as_qgis_exports_it(tmp_path):
    assert from_text(tmp_path, 'WKT,name\n"POINT (19.5 51.25)",a\n').geometry.iloc[0].coords[0] == (19.5, 51.25)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN, "cp1252", "not UTF-8"),
        (CLEAN, "utf-16", "not UTF-8"),
        ("name,easting,northing\na,500000,5600000\n", "utf-8", "no latitude and longitude columns"),
        ("name,x,y\na,500000,5600000\n", "utf-8", "row 2: '500000' under 'x' is no longitude"),
        (CLEAN.replace("51.25", "119.5"), "utf-8", "row 2: '119.5' under 'latitude' is no latitude"),
        (CLEAN.replace("-3.5", "3.5 W"), "utf-8", "row 3: '3.5 W'"),
        (CLEAN.replace("51.25", "5.125.000"), "utf-8", "row 2: '5.125.000'"),
        (CLEAN.replace(".", ","), "utf-8", "row 2, has more cells than the header"),
        (CLEAN.replace("Beł", '"Beł'), "utf-8", "row 2, has a quotation mark out of place"),
        ("lat_old,lat_new,lon\n1,2,3\n", "utf-8", "several latitude columns: lat_old, lat_new"),
        ("name,lat,lon\n", "utf-8", "no row with coordinates"),
        ("", "utf-8", "no latitude and longitude columns"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, encoding, cause):
    with pytest.raises(VectorError, match=cause):
        from_text(tmp_path, text, encoding)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.xlsx", "is damaged"), ("a.xls", "Save it as XLSX"), ("a.gpkg", "vector")]
)
def test_other_files_are_refused(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0 something else")
    with pytest.raises(VectorError, match=cause):
        read_register(str(tmp_path / name))
