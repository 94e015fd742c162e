"""Real public rasters, one oddity each, against their manifest."""

import csv

import numpy as np
import pytest

import geodetect
from geodetect.errors import SceneError
from geodetect.models.detector import Detections
from tests.scanning.running import run_scan
from tests.scanning.shapes import ShapeDetector

# The bands, and the share of the file that is ground, for each file that is fine enough to scan.
READABLE = {
    "naip_solar_plant_nir_as_alpha.tif": ([1, 2, 3], 1),
    "wv_rotterdam_pan_11bit.tif": ([1], 0.68),
    "rotterdam_port_rgb.tif": ([1, 2, 3], 1),
    "wv3_8band_int16.tif": ([5, 3, 2], 0.99),
    "autzen_feet_auxxml.jpg": ([1, 2, 3], 1),
    "pleiades_pan_rpc_only.tif": ([1], 1),
    "drone_5band_float32_mistagged.tif": ([1, 2, 3], 0.41),
    "rgbn_uint8_nodata0.tif": ([1, 2, 3], 0.96),
    "usgs_15cm_ycbcr_cog.tif": ([1, 2, 3], 1),
    "usgs_15cm_internal_mask.tif": ([1, 2, 3], 0.97),
    "pix4d_ortho_rgba.tif": ([1, 2, 3], 0.88),
    "korea_3857_ycbcr_mask.tif": ([1, 2, 3], 1),
    "bgra_uint16_alpha255.tif": ([3, 2, 1], 0.49),
    "sparse_webp_20480px.tif": ([1, 2, 3], 0),
    "zstd_rgbi16_synthetic.tif": ([1, 2, 3], 1),
}


def test_every_file_is_read_as_its_manifest_says_or_refused(data):
    with (data / "rasters" / "manifest.csv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest))
    assert set(READABLE) < {row["file"] for row in rows}
    for row in rows:
        path = data / "rasters" / row["file"]
        if not row["ground_resolution_m"]:
            with pytest.raises(SceneError, match=r"no CRS.*--crs.*--gsd"):
                geodetect.info(path)
            continue
        facts = geodetect.info(path)
        pixel_m = [float(side) for side in row["ground_resolution_m"].split(" x ")]
        assert facts["pixel_m"] == pytest.approx(pixel_m, rel=0.02), path.name
        detector = ShapeDetector(gsd_m=max(*pixel_m, 0.05) * 1.3, coarsest_gsd_m=5)
        detector.detect = lambda windows: [Detections.empty()] * len(windows)
        if path.name not in READABLE:
            with pytest.raises(SceneError, match="resolution is too coarse"):
                geodetect.scan(path, model=detector)
            continue
        bands, share = READABLE[path.name]
        whole_km2 = np.prod([*pixel_m, int(row["width"]), int(row["height"])]) / 1e6
        assert facts["bands"] == bands, path.name
        assert facts["valid_share"] == pytest.approx(share, abs=0.02), path.name
        assert run_scan(path, model=detector).area_km2 / whole_km2 == pytest.approx(share, abs=0.02), path.name
