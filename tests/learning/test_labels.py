"""Labels in the pixels of pictures, and layers whose features are not one object each."""

import json

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import geodetect
from geodetect.errors import UsageError, VectorError
from geodetect.learning.data.labels import read_labels
from tests.learning.prepared import prepared
from tests.scanning.shapes import UTM, draw, north_up, on_map, save

BOXES = np.array([(x, y, x + 40, y + 30) for x in range(20, 580, 140) for y in range(20, 380, 140)])
OTHERS = BOXES + 50
SIZE = (640, 400)


def picture(path, boxes=BOXES, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw(*SIZE, boxes).transpose(1, 2, 0)).save(path, **options)
    return path


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def coco(path, pictures, size=SIZE, **fields):
    images = [{"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(pictures)]
    rows = [
        {"image_id": number, "category_id": 1, "bbox": [x, y, right - x, bottom - y], **fields}
        for number, boxes in enumerate(pictures.values())
        for x, y, right, bottom in boxes.tolist()
    ]
    return written(path, json.dumps({"images": images, "annotations": rows, "categories": [{"id": 1, "name": "Ship"}]}))


def yolo(boxes, kind=0, ending="\n"):
    shares = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]) / (SIZE * 2)
    return "".join(f"{kind} {' '.join(map(str, row))}{ending}" for row in shares)


def voc(boxes, difficult=0):
    objects = "".join(
        f"<object><name>ship</name><difficult>{difficult}</difficult><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{right}.0</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for x, y, right, bottom in boxes
    )
    size = f"<size><width>{SIZE[0]}</width><height>{SIZE[1]}</height></size>"
    return f"<annotation><filename>before renaming.jpg</filename>{size}{objects}</annotation>"


def labelme(boxes):
    shapes = [{"label": "ship", "shape_type": "rectangle", "points": [box[2:], box[:2]]} for box in boxes.tolist()]
    return json.dumps({"shapes": shapes, "imageWidth": SIZE[0], "imageHeight": SIZE[1]})


def outlines(boxes):
    corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]] / (SIZE * 4)
    return "".join(f"0 {' '.join(map(str, row))}\n" for row in corners)


def boxes_of(scenes, labels, **options):
    card, labelled = prepared(scenes, labels, parent=None, **{"gsd": 1} | options)
    return card.labels, [(each.boxes_px[each.labels == 0] * card.gsd_m).round(1).tolist() for each in labelled]


@pytest.mark.parametrize(
    ("label_file", "content", "more"),
    [
        ("labels/{}/a.1.txt", lambda boxes: yolo(boxes, 1), {"data.yaml": "names:\n  0: car\n  1: ship\n"}),
        ("labels/{}/a.1.txt", outlines, {"data.yaml": "names: [ship]", "README.roboflow.txt": "Exported"}),
        ("images/{}/a.1.txt", lambda boxes: "\ufeff" + yolo(boxes, ending=" 0.9\r\n\r\n"), {"classes.txt": "ship\n"}),
        ("Annotations/{}/a.1.xml", voc, {"ImageSets/Main/train.txt": "a.1"}),
        ("images/{}/a.1.json", labelme, {}),
    ],
)
def test_a_dataset_leads_to_its_pictures_and_each_has_its_own_boxes(tmp_path, label_file, content, more):
    for split, boxes in (("train", BOXES), ("val", OTHERS)):
        picture(tmp_path / "images" / split / "a.1.png", boxes)
        written(tmp_path / label_file.format(split), content(boxes))
    for name, text in more.items():
        written(tmp_path / name, text)
    assert boxes_of([], tmp_path) == (("ship",), [BOXES.tolist(), OTHERS.tolist()])
    assert boxes_of([tmp_path / "images/v*/*.png"], tmp_path)[1] == [OTHERS.tolist()]


def test_class_names_are_read_as_typed_or_their_file_is_named(tmp_path):
    labels = written(tmp_path / "a.txt", "".join(yolo(BOXES[:1], kind) for kind in range(4)))
    (tmp_path / "folder.yaml").mkdir()
    written(tmp_path / "Data.YAML", "names: [no, 007, gru\u0301a, gr\u00faa]")
    assert read_labels(labels).table["label"].tolist() == ["no", "007", "grúa", "grúa"]
    written(tmp_path / "Data.YAML", "names:\n\t0: ship\n")
    with pytest.raises(VectorError, match=r"class names in .*Data.YAML cannot be read"):
        read_labels(labels)


def test_one_yolo_file_lies_on_a_georeferenced_scene(tmp_path):
    scene = save(tmp_path / "a.tif", draw(*SIZE, BOXES))
    labels, (boxes,) = boxes_of([scene], written(tmp_path / "a.txt", yolo(BOXES)), gsd=None)
    assert labels == ("object",)
    np.testing.assert_allclose(boxes, BOXES, atol=0.3)


def test_a_coco_outline_gives_the_box_on_a_turned_scene(tmp_path):
    scene = save(tmp_path / "a.tif", draw(*SIZE), transform=north_up() @ rasterio.Affine.rotation(45))
    diamond = [[120, 100, 140, 120, 120, 140, 100, 120]]
    labels = coco(tmp_path / "a.json", {"a.tif": np.array([[100, 100, 140, 140]] * 10)}, segmentation=diamond)
    card, (labelled,) = prepared([scene], labels, parent=None)
    assert (labelled.boxes_px[0, 2:] - labelled.boxes_px[0, :2]) * card.gsd_m == pytest.approx([28.3] * 2, abs=0.3)


def test_namesakes_in_two_folders_get_their_own_boxes(tmp_path):
    scenes = [picture(tmp_path / "data" / folder / "ortho.png") for folder in ("one", "two")]
    labels = coco(tmp_path / "a.json", {"two\\ortho.png": OTHERS, "one/ortho.png": BOXES}, iscrowd="0")
    assert boxes_of(scenes, labels)[1] == [BOXES.tolist(), OTHERS.tolist()]
    with pytest.raises(VectorError, match="several pictures"):
        boxes_of([picture(tmp_path / "three/ortho.png")], labels)
    with pytest.raises(VectorError, match="does not say whether"):
        boxes_of(scenes, coco(tmp_path / "a.json", {"ortho.png": BOXES}))


def test_a_scene_that_the_labels_do_not_name_is_left_out_by_name(tmp_path):
    class Messages(geodetect.Progress, list):
        message = list.append

    scenes = [picture(tmp_path / f"{name}.png") for name in ("a", "other", "empty")]
    labels = coco(tmp_path / "a.json", {"a.png": BOXES, "0a1b-other.png": BOXES, "empty.png": BOXES[:0]})
    assert boxes_of(scenes, labels, progress=(messages := Messages()))[1] == [BOXES.tolist(), []]
    assert messages == [f"Scenes that {labels} does not name are left out: {scenes[1]}."]


def test_labels_that_do_not_fit_their_picture_are_refused(tmp_path):
    scene = picture(tmp_path / "a.png")
    with pytest.raises(VectorError, match=r"320 x 200 pixels.* 640 x 400"):
        boxes_of([scene], coco(tmp_path / "a.json", {"a.jpg": BOXES // 2}, size=(320, 200)))
    with pytest.raises(VectorError, match="boxes outside"):
        boxes_of([scene], coco(tmp_path / "a.json", {"a.jpg": BOXES * 2}, size=(0, 0)))
    with pytest.raises(VectorError, match="line 1, is no YOLO"):
        boxes_of([scene], written(tmp_path / "a.txt", "0 40 35 40 30"))
    with pytest.raises(VectorError, match="COCO"):
        boxes_of([scene], written(tmp_path / "a.csv", "image_path,xmin,ymin,xmax,ymax\na.png,1,2,3,4\n"))
    with pytest.raises(VectorError, match="too few labels: 0"):
        boxes_of([scene], written(tmp_path / "a.xml", voc(BOXES, difficult=1)))
    exif = Image.Exif()
    exif[0x112] = 3
    with pytest.raises(VectorError, match="EXIF orientation 3"):
        boxes_of([picture(tmp_path / "a.jpg", exif=exif)], coco(tmp_path / "a.json", {"a.jpg": BOXES}))
    with pytest.raises(UsageError, match="--labels"):
        geodetect.train(scene, output=tmp_path / "m.safetensors")


def test_parts_far_apart_are_objects_of_their_own(tmp_path):
    shapes = [on_map(*box) for box in BOXES]
    halves = shapely.MultiPolygon([on_map(20, 20, 38, 50), on_map(42, 20, 60, 50)])
    truth = geopandas.GeoSeries([halves, *shapes[1:-3], shapely.MultiPolygon(shapes[-3:])], crs=UTM)
    scores = geodetect.evaluate(geopandas.GeoSeries(shapes, crs=UTM), truth)
    assert (scores["truths"], scores["precision"], scores["recall"]) == (len(BOXES), 1, 1)


def test_two_classes_in_a_field_of_another_name_are_two():
    labels = geopandas.GeoDataFrame({"Class": ["ship", "tank"] * 6}, geometry=[on_map(*box) for box in BOXES], crs=UTM)
    assert set(read_labels(labels).table["label"]) == {"ship", "tank"}
    assert set(read_labels(labels.assign(Art=[1.0, 2.0] * 6), "art").table["label"]) == {"1", "2"}
    assert set(read_labels(labels.assign(Class=1)).table["label"]) == {""}
    assert geodetect.evaluate(labels, labels)["by_label"].keys() == {"ship", "tank"}
    with pytest.raises(VectorError, match="one of its own: Class"):
        read_labels(labels, "kind")
