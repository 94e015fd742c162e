"""A scan, with all that it gives and not only `detections`."""

from types import SimpleNamespace

from geodetect.pipeline import scan_or_inventory


def run_scan(scene, target=None, **options):
    result = scan_or_inventory(scene, target, is_inventory=False, **options)
    (record,) = result.scenes.records
    return SimpleNamespace(**vars(record) | {"layers": result.layers})
