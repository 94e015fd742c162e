"""Labels that are given in the pixels of named pictures: COCO, YOLO, Pascal VOC and LabelMe."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from geodetect.errors import VectorError
from geodetect.inputs.spreadsheet import read_text

UNNAMED = "class {}"  # of YOLO labels that come with no list of names

_YAML_SUFFIXES = (".yaml", ".yml")
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels")
_NO_LABELS = ("readme", "license", "train.txt", "val.txt", "valid.txt", "test.txt", "trainval.txt", *_CLASS_LISTS)
_ROOT_WITHIN = 3  # folders above a label file, as in labels/train/a.txt
_MOST_SHARE = 1.05  # a YOLO box may reach a little past its picture
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError)


@dataclass(frozen=True)
class Annotation:
    label: str
    box: tuple[float, ...]  # left, top, right, bottom
    is_ignored: bool = False  # a crowd, or marked as difficult
    outline: list[float] | None = None  # x, y, x, y and so on. On a turned scene it gives a tighter box


@dataclass(frozen=True)
class AnnotatedPicture:
    paths: tuple[str, ...]  # what it may be called; the ending does not count
    size: tuple[int, int] | None  # the width and height that the labels state
    annotations: list[Annotation]
    is_in_shares: bool = False  # of its width and height, not in pixels


def read_annotations(path: Path) -> list[AnnotatedPicture] | None:
    """From a file or a dataset's folder. None if it is in none of these formats, and so may be a vector file."""
    if path.is_dir() or path.suffix.lower() in _YAML_SUFFIXES:
        return _from_folder(path if path.is_dir() else path.parent) if path.exists() else None
    return _from_file(path, _yolo_names(path.parent)) if path.is_file() else None


def _from_folder(folder: Path) -> list[AnnotatedPicture] | None:
    """A dataset may hold its labels in several formats, and one is enough."""
    files = sorted(file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))
    names = _yolo_names(folder)
    for suffix in (".json", ".xml", ".txt"):
        own = [file for file in files if file.suffix.lower() == suffix and not _is_other(file)]
        if pictures := [picture for file in own for picture in _from_file(file, names) or ()]:
            return pictures
    return None


def _is_other(file: Path) -> bool:
    return file.name.lower().startswith(_NO_LABELS) or file.parent.parent.name == "ImageSets"


def _from_file(path: Path, yolo_names: Callable[[], dict[int, str]]) -> list[AnnotatedPicture] | None:
    kind = {".json": "COCO, LabelMe or GeoJSON", ".xml": "Pascal VOC", ".txt": "YOLO"}.get(
        suffix := path.suffix.lower()
    )
    try:
        if suffix == ".json":
            content = json.loads(path.read_bytes())
            return _coco(content, path) if "annotations" in content else _labelme(content, path)
        if suffix == ".xml":
            return _voc(ElementTree.parse(path).getroot(), path)
        return _yolo(path, yolo_names()) if suffix == ".txt" else None
    except OSError as error:
        raise VectorError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from error
    except _MALFORMED as error:
        raise VectorError(f"{path} is not valid {kind} ({error!r}). Export it again.") from error


def _is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true")


def _size(width: Any, height: Any) -> tuple[int, int] | None:
    size = round(float(width or 0)), round(float(height or 0))
    return size if all(size) else None


def _bounds(points: Any) -> tuple[float, ...]:
    corners = np.array(points, float).reshape(-1, 2)
    if not np.isfinite(corners).all():
        raise ValueError("a coordinate is no number")
    return (*corners.min(axis=0), *corners.max(axis=0))


def _coco(coco: dict[str, Any], path: Path) -> list[AnnotatedPicture]:
    names = {str(category["id"]): category["name"] for category in coco["categories"]}
    by_image = defaultdict(list)
    for row in coco["annotations"]:
        left, top, width, height = map(float, row["bbox"])
        box, is_ignored = _bounds([left, top, left + width, top + height]), row.get("iscrowd") or row.get("ignore")
        annotation = Annotation(names[str(row["category_id"])], box, _is_set(is_ignored), _outline(row, box))
        by_image[str(row["image_id"])].append(annotation)
    if unknown := by_image.keys() - {str(image["id"]) for image in coco["images"]}:
        raise KeyError(f"no image has the id {min(unknown)}")
    return [
        AnnotatedPicture(
            (f"{path.absolute().parent}/{image['file_name']}",),
            _size(image.get("width"), image.get("height")),
            by_image[str(image["id"])],
        )
        for image in coco["images"]
    ]


def _outline(row: dict[str, Any], box: tuple[float, ...]) -> list[float] | None:
    """Only polygons that agree with the box: some tools leave them as they were when the box is edited."""
    polygons = row.get("segmentation")
    is_polygons = isinstance(polygons, list) and all(isinstance(polygon, list) for polygon in polygons)
    points = [float(value) for polygon in polygons or () for value in polygon] if is_polygons else []
    return points if len(points) >= 6 and np.allclose(_bounds(points), box, atol=1) else None


def _labelme(content: dict[str, Any], path: Path) -> list[AnnotatedPicture] | None:
    if "shapes" not in content:
        return None
    annotations = []
    for shape in content["shapes"]:
        points = np.array(shape["points"], float)
        if shape.get("shape_type") == "circle":  # its centre, and a point on it
            points = points[0] + np.linalg.norm(points[1] - points[0]) * np.array([[-1], [1]])
        elif shape.get("shape_type") in ("point", "points", "line", "linestrip"):
            raise VectorError(f"{path} holds points or lines, which give no extent. Draw each object as a box.")
        annotations.append(Annotation(shape["label"], _bounds(points)))
    size = _size(content.get("imageWidth"), content.get("imageHeight"))
    return [AnnotatedPicture(_own_and_stated(path, content.get("imagePath")), size, annotations)]


def _voc(root: ElementTree.Element, path: Path) -> list[AnnotatedPicture] | None:
    if root.tag != "annotation":
        return None
    annotations = []
    for each in root.findall("object"):
        left, top, right, bottom = (
            float(each.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")
        )
        box = _bounds([left - 1, top - 1, right, bottom])  # pixels are counted from 1, and both ends are in the box
        annotations.append(Annotation(each.findtext("name", ""), box, _is_set(each.findtext("difficult"))))
    size = _size(root.findtext("size/width"), root.findtext("size/height"))
    return [AnnotatedPicture(_own_and_stated(path, root.findtext("filename")), size, annotations)]


def _own_and_stated(path: Path, stated: str | None) -> tuple[str, ...]:
    """A label file is named after its picture, and what it says inside is often from before both were renamed."""
    return (str(path.absolute()), *([f"{path.absolute().parent}/{stated.strip()}"] if stated else []))


def _yolo(path: Path, names: dict[int, str]) -> list[AnnotatedPicture]:
    """A row is a class, and then a centre and a size (and perhaps a score), or the corners of an outline."""
    annotations = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            x, y, width, height = values[:4]
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2] if len(values) <= 5 else values
            box = _bounds(corners[: len(corners) // 2 * 2])
            is_sound = kind.is_integer() and max(values[:4]) <= _MOST_SHARE
        except ValueError:
            is_sound = False
        if not is_sound:
            raise VectorError(
                f"{path}, line {number}, is no YOLO label: a class number, then x, y, width and height from 0 to 1. "
                "Export the labels as YOLO, Pascal VOC or COCO."
            )
        annotations.append(Annotation(names.get(int(kind), UNNAMED.format(int(kind))), box))
    return [AnnotatedPicture((str(path.absolute()),), None, annotations, is_in_shares=True)]


def _yolo_names(folder: Path) -> Callable[[], dict[int, str]]:
    """The names of the classes, from the nearest list of them. They are looked for once, when first needed."""

    @cache
    def names() -> dict[int, str]:
        above = [folder.absolute(), *folder.absolute().parents[: _ROOT_WITHIN - 1]]
        for place in (*above[:1], *sorted(folder.glob("labels")), *above[1:]):
            for pattern in (*(f"*{suffix}" for suffix in _YAML_SUFFIXES), *_CLASS_LISTS):
                for file in sorted(place.glob(pattern, case_sensitive=False)):
                    if file.is_file() and (listed := _names_in(file)):
                        return listed
        return {}

    return names


def _names_in(file: Path) -> dict[int, str]:
    import yaml

    if file.suffix.lower() not in _YAML_SUFFIXES:
        return dict(enumerate(filter(None, map(str.strip, read_text(file).splitlines()))))
    if not re.search(rb"\bnames\b", file.read_bytes()):  # it is some other YAML file
        return {}
    try:
        # Every value as text, or the classes `no` and `007` would be False and 7.
        content = yaml.load(read_text(file), yaml.BaseLoader)
        listed = content.get("names", []) if isinstance(content, dict) else []
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else [])
        return {int(number): str(name) for number, name in pairs}
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise VectorError(f"The class names in {file} cannot be read ({cause}). Mend that file.") from error
