# mypy: allow-untyped-defs
"""XYZ tiles, a WMTS and a WMS on loopback. The server is QGIS's proxy too, so a request for anywhere else ends here."""

import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

HALF_WORLD_M = 20037508.342789244
CAPABILITIES = """<WMS_Capabilities version="1.3.0" xmlns:xlink="http://www.w3.org/1999/xlink"><Capability>
<Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="http://127.0.0.1:{port}/wms?"/></Get></HTTP></DCPType>
</GetMap></Request>
<Layer><Name>scene</Name><Title>scene</Title><CRS>EPSG:3857</CRS>
<BoundingBox CRS="EPSG:3857" minx="-2e7" miny="-2e7" maxx="2e7" maxy="2e7"/></Layer>
</Capability></WMS_Capabilities>"""

WMTS_CAPABILITIES = """<Capabilities version="1.0.0" xmlns="http://www.opengis.net/wmts/1.0"
xmlns:ows="http://www.opengis.net/ows/1.1"><Contents>
<Layer><ows:Title>scene</ows:Title><ows:Identifier>scene</ows:Identifier>
<ows:WGS84BoundingBox><ows:LowerCorner>-180 -85</ows:LowerCorner><ows:UpperCorner>180 85</ows:UpperCorner>
</ows:WGS84BoundingBox><Style isDefault="true"><ows:Identifier>default</ows:Identifier></Style>
<Format>image/png</Format><TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile"
template="http://127.0.0.1:{port}/wmts/{{TileMatrix}}/{{TileCol}}/{{TileRow}}.png"/></Layer>
<TileMatrixSet><ows:Identifier>web</ows:Identifier><ows:SupportedCRS>urn:ogc:def:crs:EPSG::3857</ows:SupportedCRS>
{levels}</TileMatrixSet></Contents></Capabilities>"""
WMTS_LEVELS = "".join(
    f"<TileMatrix><ows:Identifier>{zoom}</ows:Identifier>"
    f"<ScaleDenominator>{2 * HALF_WORLD_M / 256 / 2**zoom / 0.00028}</ScaleDenominator>"
    f"<TopLeftCorner>{-HALF_WORLD_M} {HALF_WORLD_M}</TopLeftCorner><TileWidth>256</TileWidth>"
    f"<TileHeight>256</TileHeight><MatrixWidth>{2**zoom}</MatrixWidth><MatrixHeight>{2**zoom}</MatrixHeight></TileMatrix>"
    for zoom in range(19)
)


class TileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scenes = {}
        self.tiles_asked = []
        self.strays = []
        self.logins = {}  # by layer: the Authorization header that it needs
        Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # QGIS drops the requests of a map that has moved on
            super().handle_error(request, client_address)

    def layer_source(self, scene, max_zoom=19, login=None):
        """Each call gives a new address, which QGIS has no tiles cached for."""
        name = f"layer{len(self.scenes)}"
        self.scenes[name], self.logins[name] = scene, login
        self.tiles_asked.clear()
        return f"type=xyz&url=http://127.0.0.1:{self.server_port}/{name}/{{z}}/{{x}}/{{y}}.png&zmin=0&zmax={max_zoom}"

    def wmts_source(self, scene):
        self.scenes["wmts"] = scene
        layer = "crs=EPSG:3857&format=image/png&layers=scene&styles=default&tileMatrixSet=web"
        return f"{layer}&url=http://127.0.0.1:{self.server_port}/WMTSCapabilities.xml"

    def wms_source(self, scene):
        self.scenes["wms"] = scene
        return f"crs=EPSG:3857&format=image/png&layers=scene&styles&url=http://127.0.0.1:{self.server_port}/wms"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if tile := re.fullmatch(r"/(\w+)/(\d+)/(\d+)/(\d+)\.png", self.path):
            if self.server.logins.get(tile[1]) != self.headers["Authorization"]:
                return self.send_error(403)
            zoom, x, y = map(int, tile.groups()[1:])
            self.server.tiles_asked.append((zoom, x, y))
            side_m = 2 * HALF_WORLD_M / 2**zoom
            west, north = x * side_m - HALF_WORLD_M, HALF_WORLD_M - y * side_m
            self._send_picture(tile[1], (west, north - side_m, west + side_m, north), 256, 256)
        elif self.path.startswith("/WMTSCapabilities.xml"):
            self._send("text/xml", WMTS_CAPABILITIES.format(port=self.server.server_port, levels=WMTS_LEVELS).encode())
        elif self.path.startswith("/wms?"):
            query = {name.upper(): value for name, value in parse_qsl(urlsplit(self.path).query)}
            if query["REQUEST"] == "GetMap":
                bounds = map(float, query["BBOX"].split(","))
                self._send_picture("wms", bounds, int(query["WIDTH"]), int(query["HEIGHT"]))
            else:
                self._send("text/xml", CAPABILITIES.format(port=self.server.server_port).encode())
        else:
            self.server.strays.append(self.path)
            self.send_error(404)

    do_CONNECT = do_GET

    def _send_picture(self, name, bounds, width, height):
        west, south, east, north = bounds
        grid = Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
        warp = {"crs": "EPSG:3857", "transform": grid, "width": width, "height": height, "add_alpha": True}
        with (
            rasterio.open(self.server.scenes[name]) as scene,
            WarpedVRT(scene, resampling=Resampling.bilinear, **warp) as warped,
        ):
            bgra = np.moveaxis(warped.read([3, 2, 1, 4]), 0, -1)
        if bgra[..., 3].any():
            self._send("image/png", cv2.imencode(".png", bgra)[1].tobytes())
        else:
            self.send_error(404)

    def _send(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
