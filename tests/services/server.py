"""A loopback server that offers the GeoTIFFs in its folder as XYZ tiles, a WMTS, a WMS, a STAC API and plain files.

It is a process of its own, so that GDAL can be its client too.
"""

import json
import math
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

HALF = math.pi * 6378137
# By name: the CRS, the corner as the standard orders it, west and north, and the pixel size of level 0.
MATRIX_SETS = {
    "utm": ("EPSG:32633", "400000 6700000", (400_000, 6_700_000), 2**17),
    "degrees": ("EPSG:4326", "90 -180", (-180, 90), 180 / 256),
    "mercator": ("EPSG:3857", f"{-HALF} {HALF}", (-HALF, HALF), 2 * HALF / 256),
}


class Services:
    def __init__(self, folder):
        self.folder = folder
        self.reset()
        self._process = subprocess.Popen([sys.executable, __file__], cwd=folder, stdout=subprocess.PIPE, text=True)
        self.host = f"127.0.0.1:{int(self._process.stdout.readline())}"
        self.url = f"http://{self.host}"
        self.xyz = f"{self.url}/xyz/{{z}}/{{x}}/{{y}}.png"

    def close(self):
        self._process.kill()
        self._process.communicate()

    def reset(self):
        for file in self.folder.glob("*"):
            file.unlink()
        self.behave()

    def behave(self, **rules):
        """See `_Handler._misbehave` and `_Handler._picture`. The log of requests starts afresh."""
        (self.folder / "rules.json").write_text(json.dumps(rules))
        (self.folder / "log").write_text("")

    def requests(self, pattern=""):
        entries = map(json.loads, (self.folder / "log").read_text().splitlines())
        return [entry for entry in entries if re.search(pattern, entry["path"])]

    def served(self, pattern=""):
        return [(each["path"], each["range"]) for each in self.requests(pattern) if each["status"] in (200, 206, 404)]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    lock, under_way = threading.Lock(), 0

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.rules = json.loads(Path("rules.json").read_text())
        url = urlsplit(self.path)
        self.query = {name.upper(): value for name, value in parse_qsl(url.query)}
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        self.root, arrived = f"http://{self.headers['Host']}", time.time()
        with self.lock:
            _Handler.under_way += 1
            at_once = _Handler.under_way
            with Path("count").open("ab") as counter:
                counter.write(b".")
                number = counter.tell()
        time.sleep(self.rules.get("delay", 0))
        status, content, headers = self._misbehave(number) or self._answer(unquote(url.path))
        entry = {"path": self.path, "method": self.command, "body": self.body, "status": status, "time": arrived}
        entry |= {"headers": dict(self.headers), "range": self.headers["Range"], "at_once": at_once}
        with self.lock, Path("log").open("a") as log:
            _Handler.under_way -= 1
            print(json.dumps(entry | {"bytes": len(content), "answered": time.time()}), file=log)
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_HEAD = do_GET

    def _misbehave(self, number):
        rules = self.rules
        if "key" in rules and rules["key"] not in self.path:
            return 403, f"<ServiceException>No access for {self.path}</ServiceException>".replace("&", " ").encode(), {}
        if "broken" in rules and re.search(rules["broken"], self.path):
            return rules.get("status", 500), rules.get("text", "").encode(), rules.get("headers", {})
        if rules.get("busy_at") == number:
            return 429, b"", {"Retry-After": 1}
        if rules.get("flaky"):
            time.sleep(0.2 * (number % 7 == 0))
            return {2: (429, b"", {"Retry-After": 0}), 5: (500, b"", {})}.get(number % 6)
        return None

    def _answer(self, path):
        if tile := re.search(r"/(xyz|tms)/(\d+)/(\d+)/(\d+)\.", path):
            zoom, column, row = map(int, tile.groups()[1:])
            return self._tile("mercator", zoom, column, 2**zoom - 1 - row if tile[1] == "tms" else row)
        if key := re.fullmatch(r"/quad/([0-3]+)", path):
            column, row = (int("".join(str(int(digit) >> bit & 1) for digit in key[1]), 2) for bit in (0, 1))
            return self._tile("mercator", len(key[1]), column, row)
        if tile := re.fullmatch(r"/rest/ortho/plain/(\w+)/\w+:(\d+)/(\d+)/(\d+)\.png", path):
            return self._tile(tile[1], int(tile[2]), int(tile[4]), int(tile[3]))
        if path.endswith("WMTSCapabilities.xml") or self.query.get("SERVICE") == "WMTS":
            return self._wmts(is_rest=path.startswith("/rest"))
        if path in ("/wms", "/maps"):
            return self._wms()
        if path.startswith("/stac"):
            return self._stac(path.removeprefix("/stac").rstrip("/"))
        return self._file(Path(Path(path).name))

    def _tile(self, matrix_set, level, column, row):
        crs, _, (west, north), size = MATRIX_SETS[matrix_set]
        step, side = size / 2**level * 256, self.rules.get("tile_px", 256)
        west, north = west + column * step, north - row * step
        if level not in self.rules.get("levels", [level]):
            return 404, b"", {}
        return self._picture(crs, (west, north - step, west + step, north), side, side, is_tile=True)

    def _picture(self, crs, bounds, width, height, is_tile=False):
        import cv2
        import numpy as np
        import rasterio
        from rasterio.warp import Resampling, reproject

        rgb = np.zeros((3, height, width), np.uint8)
        transform = rasterio.transform.from_bounds(*bounds, width, height)
        for file in sorted(Path().glob(self.rules.get("files", "*.tif"))):
            with rasterio.open(file) as source:
                frame = {"dst_transform": transform, "dst_crs": crs, "init_dest_nodata": False}
                reproject(
                    rasterio.band(source, [1, 2, 3]),
                    rgb,
                    resampling=Resampling[self.rules.get("resampling", "bilinear")],
                    **frame,
                )
        pixels = np.dstack([*rgb[::-1], rgb.any(axis=0) * np.uint8(255)])
        if is_tile and not rgb.any():
            if not self.rules.get("placeholder"):
                return 404, b"", {}
            pixels = np.random.default_rng(0).integers(80, 110, (height, width, 3), np.uint8)
            cv2.putText(pixels, "No imagery", (20, 120), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
        suffix = ".jpg" if self.rules.get("jpeg") else ".png"
        return 200, cv2.imencode(suffix, pixels)[1].tobytes(), {"Content-Type": f"image/{suffix[1:]}"}

    def _wmts(self, is_rest):
        query = self.query
        if query.get("REQUEST") == "GetTile":
            if (query["LAYER"], query["STYLE"], query["FORMAT"]) != ("ortho", "plain", "image/png"):
                return 400, b"<ows:ExceptionText>Unknown layer</ows:ExceptionText>", {}
            level = int(query["TILEMATRIX"].partition(":")[2])
            return self._tile(query["TILEMATRIXSET"], level, int(query["TILECOL"]), int(query["TILEROW"]))
        resource = (
            '<ResourceURL format="image/png" resourceType="tile" template="'
            f'{self.root}/rest/ortho/{{Style}}/{{TileMatrixSet}}/{{TileMatrix}}/{{TileRow}}/{{TileCol}}.png"/>'
        )
        links = "".join(
            f"<TileMatrixSetLink><TileMatrixSet>{name}</TileMatrixSet></TileMatrixSetLink>" for name in MATRIX_SETS
        )
        layers = "".join(
            f"<Layer><ows:Identifier>{name}</ows:Identifier><ows:WGS84BoundingBox><ows:LowerCorner>14 59"
            "</ows:LowerCorner><ows:UpperCorner>16 60.2</ows:UpperCorner></ows:WGS84BoundingBox>"
            '<Style isDefault="true"><ows:Identifier>plain</ows:Identifier></Style><Format>image/png</Format>'
            f"{links}{resource * is_rest}</Layer>"
            for name in self.rules.get("layers", ["ortho"])
        )
        return _xml(
            '<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1" '
            'xmlns:xlink="http://www.w3.org/1999/xlink" version="1.0.0"><ows:OperationsMetadata>'
            f'<ows:Operation name="GetTile"><ows:DCP><ows:HTTP><ows:Get xlink:href="{self.root}/wmts?"/></ows:HTTP>'
            f"</ows:DCP></ows:Operation></ows:OperationsMetadata><Contents>{layers}"
            f"{''.join(map(_matrix_set, MATRIX_SETS))}</Contents></Capabilities>"
        )

    def _wms(self):
        query, systems = self.query, self.rules.get("systems", ["EPSG:4326", "EPSG:3857"])
        if query.get("REQUEST") == "GetCapabilities":
            layers = "".join(f"<Layer><Name>{name}</Name></Layer>" for name in self.rules.get("layers", ["ortho"]))
            return _xml(
                '<WMS_Capabilities xmlns="http://www.opengis.net/wms" version="1.3.0"><Capability><Request><GetMap>'
                "<Format>image/jpeg</Format><Format>image/png</Format></GetMap></Request><Layer>"
                f"{''.join(f'<CRS>{crs}</CRS>' for crs in systems)}{layers}</Layer></Capability></WMS_Capabilities>"
            )
        is_new = query.get("VERSION") == "1.3.0"
        crs = query.get("CRS" if is_new else "SRS")
        if query.get("LAYERS") != "ortho" or crs not in systems:
            return _xml(
                "<ServiceExceptionReport><ServiceException>No such map</ServiceException></ServiceExceptionReport>"
            )
        a, b, c, d = map(float, query["BBOX"].split(","))
        bounds = (b, a, d, c) if is_new and crs == "EPSG:4326" else (a, b, c, d)
        return self._picture(crs, bounds, int(query["WIDTH"]), int(query["HEIGHT"]))

    def _stac(self, path):
        root, items = f"{self.root}/stac", json.loads(Path("items.json").read_text())
        if path == "":
            links = [{"rel": "search", "href": f"{root}/search", "method": method} for method in ("GET", "POST")]
            return _json({"type": "Catalog", "links": [*links, {"rel": "data", "href": f"{root}/collections"}]})
        if path == "/collections":
            return _json({"collections": [{"id": name} for name in sorted({item["collection"] for item in items})]})
        if re.fullmatch(r"/collections/\w+", path):
            return _json({"type": "Collection", "links": [{"rel": "items", "href": f"{root}{path}/items"}]})
        search = {name.lower(): value for name, value in self.query.items()}
        search |= {name: search[name].split(",") for name in ("collections", "bbox") if name in search}
        search |= {"collections": [path.split("/")[2]]} if path.endswith("/items") else self.body
        west, south, east, north = map(float, search.get("bbox", (-180, -90, 180, 90)))
        start, _, end = search.get("datetime", "../..").partition("/")
        hits = [
            item
            for item in items
            if item["collection"] in search.get("collections", [item["collection"]])
            and west <= item["bbox"][2]
            and item["bbox"][0] <= east
            and south <= item["bbox"][3]
            and item["bbox"][1] <= north
            and start <= item["properties"]["datetime"] <= end.replace("..", "9")
        ]
        # One item a page, and the next by POST.
        page = int(search.get("token", 0))
        merges = path == "/search" and "whole" not in search
        body = {"token": page + 1} | ({} if merges else {**search, "token": page + 1, "whole": True})
        following = {
            "rel": "next",
            "href": f"{root}/search",
            "method": "POST",
            "body": body,
            "merge": merges,
        }
        return _json(
            {
                "type": "FeatureCollection",
                "features": hits[page : page + 1],
                "links": [following][: len(hits) > page + 1],
            }
        )

    def _file(self, path):
        if not path.is_file():
            return 404, b"", {}
        content, headers = path.read_bytes(), {"ETag": f'"{path.stat().st_mtime_ns}"', "Accept-Ranges": "bytes"}
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")):
            return 200, content, headers
        first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
        return 206, content[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(content)}"}


def _matrix_set(name):
    crs, corner, _, size = MATRIX_SETS[name]
    unit_m = HALF / 180 if name == "degrees" else 1
    matrices = "".join(
        f"<TileMatrix><ows:Identifier>{name}:{level}</ows:Identifier><ScaleDenominator>"
        f"{size / 2**level * unit_m / 0.00028}</ScaleDenominator><TopLeftCorner>{corner}</TopLeftCorner>"
        f"<TileWidth>256</TileWidth><TileHeight>256</TileHeight><MatrixWidth>{2**level * (1 + (unit_m > 1))}"
        f"</MatrixWidth><MatrixHeight>{2**level}</MatrixHeight></TileMatrix>"
        for level in range(19)
    )
    return (
        f"<TileMatrixSet><ows:Identifier>{name}</ows:Identifier><ows:SupportedCRS>"
        f"urn:ogc:def:crs:{crs.replace(':', '::')}</ows:SupportedCRS>{matrices}</TileMatrixSet>"
    )


def _xml(text):
    return 200, f'<?xml version="1.0" encoding="UTF-8"?>{text}'.encode(), {"Content-Type": "text/xml"}


def _json(content):
    return 200, json.dumps(content).encode(), {"Content-Type": "application/json"}


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer.handle_error = lambda *_: None  # clients are killed on purpose
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
