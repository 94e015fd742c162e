"""Finds Planet's usable data mask (UDM2), which is delivered beside the imagery and marks its cloud."""

import glob
import os
from dataclasses import replace
from pathlib import Path, PurePath

from geodetect.raster.source import Source
from geodetect.sources.delivery_files import archive_of, members_of
from geodetect.sources.delivery_names import is_udm2, planet_id


def with_own_cloud_mask(source: Source) -> Source:
    clouds = None if source.masks else udm2_beside(source.location)
    return replace(source, masks=(clouds,)) if clouds else source


def udm2_beside(scene_path: str) -> str | None:
    """`NAME_udm2.tif`, or the UDM2 with the scene's Planet id in its folder or in one next to that."""
    scene, scene_id = Path(scene_path), planet_id(scene_path)
    named = scene.parent / f"{scene.stem}_udm2.tif"
    if archive := archive_of(scene_path):
        nearby = members_of(archive)
    elif "://" in scene_path or scene_path.startswith("<"):
        return None
    elif scene_id:
        pattern = f"{glob.escape(scene.name[: len(scene_id)])}_*"
        nearby = [str(file) for file in (*scene.parent.glob(pattern), *scene.parent.parent.glob(f"*/{pattern}"))]
    else:
        return str(named) if os.path.isfile(named) else None  # noqa: PTH113 (Path's raises on a forbidden folder)
    masks = [
        file
        for file in nearby
        if is_udm2(file)
        and file.lower().endswith((".tif", ".tiff"))
        and (PurePath(file) == named or (scene_id and planet_id(file) == scene_id))
    ]
    # SkySat has a mask for each product, and each clipped order has its own.
    words = set(scene.stem.lower().split("_"))

    def unlikeness(file: str) -> tuple[bool, int, str]:
        return Path(file).parent != scene.parent, len(words ^ set(Path(file).stem.lower().split("_"))), file

    return min(masks, key=unlikeness, default=None)
