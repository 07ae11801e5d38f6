"""Writes masks and shapes as Label Studio, CVAT and COCO export them. A mask is a bool array."""

import itertools
import json
from xml.etree import ElementTree

import numpy as np
from pictures import encode, write
from pycocotools import mask as coco_mask

WIDTH, HEIGHT = 64, 48
EMPTY = np.zeros((HEIGHT, WIDTH), bool)
FRAME = encode(np.full((HEIGHT, WIDTH, 3), (180, 90, 80), np.uint8), "JPEG")


def write_json(path, document):
    return write(path, json.dumps(document).encode())


def run_lengths(values):
    """Of false and true by turns, false first."""
    return [0] * int(values[0]) + [len(list(run)) for _, run in itertools.groupby(values)]


def filled(*points, shape=(HEIGHT, WIDTH)):
    polygon = np.ravel(points).astype(float).tolist()
    return coco_mask.decode(coco_mask.frPyObjects([polygon], *shape))[..., 0] > 0


def brush_rle(alpha, colour=(255, 0, 0)):
    """As the editor packs its canvas: colours make literal packets, and blank stretches repeats."""
    canvas = np.dstack([np.multiply.outer(alpha > 0, colour), alpha]).ravel().tolist()
    bits = f"{len(canvas):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    for level, run in itertools.groupby(zip(*[iter(canvas)] * 4, strict=True), key=any):
        values = [value for pixel in run for value in pixel]
        for start in range(0, len(values), 1 << 16):
            part = values[start : start + (1 << 16)]
            payload = "".join(f"{value:08b}" for value in (part if level else [0]))
            bits += f"{int(not level)}11{len(part) - 1:016b}{payload}"
    return [int(bits[i : i + 8].ljust(8, "0"), 2) for i in range(0, len(bits), 8)]


def region(kind, label="Polyp", size=(WIDTH, HEIGHT), **value):
    return {
        "from_name": "tag",
        "to_name": "img",
        "type": f"{kind}labels",
        "original_width": size[0],
        "original_height": size[1],
        "image_rotation": 0,
        "value": value | ({f"{kind}labels": [label]} if label else {}),
    }


def brush(mask, label="Polyp"):
    rle = brush_rle(np.uint8(255) * mask)
    return region("brush", label, mask.shape[::-1], format="rle", rle=rle)


def annotation(*regions, **fields):
    return {"result": list(regions), "was_cancelled": False} | fields


def task(picture, *regions, **fields):
    return {"data": {"image": picture}, "annotations": [annotation(*regions)]} | fields


def coco(shapes, labels=("polyp",), shape=(HEIGHT, WIDTH)):
    """`shapes` has, for each file name, the fields of its annotations."""
    return {
        "images": [
            {"id": number, "file_name": name, "width": shape[1], "height": shape[0]}
            for number, name in enumerate(shapes)
        ],
        "annotations": [
            {"image_id": number, "category_id": 1} | fields
            for number, each in enumerate(shapes.values())
            for fields in each
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(labels, 1)],
    }


def coco_rle(mask, **fields):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"segmentation": rle | {"counts": rle["counts"].decode()}} | fields


def shape(element, label="polyp", **attributes):
    values = {name: str(value) for name, value in attributes.items()}
    return ElementTree.Element(element, values, label=label)


def cvat_mask(mask, label="polyp"):
    rows, columns = np.nonzero(mask)
    top, left = rows.min(), columns.min()
    box = mask[top : rows.max() + 1, left : columns.max() + 1]
    rle = ", ".join(map(str, run_lengths(box.ravel())))
    return shape("mask", label, rle=rle, left=left, top=top, width=len(box[0]), height=len(box))


def cvat(shapes, **attributes):
    root = ElementTree.fromstring("<annotations><version>1.1</version><meta/></annotations>")
    for name, elements in shapes.items():
        size = {"width": str(WIDTH), "height": str(HEIGHT)}
        ElementTree.SubElement(root, "image", size | attributes, name=name).extend(elements)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def write_label_studio(folder, masks):
    tasks = [
        task(f"/data/upload/7/{name}.jpg", *[brush(mask)] * int(mask.any()))
        for name, mask in masks.items()
    ]
    write_json(folder / "project-7.json", tasks)
    return folder / "images"


def write_coco(folder, masks):
    shapes = {f"{name}.jpg": [coco_rle(mask)] * int(mask.any()) for name, mask in masks.items()}
    write_json(folder / "annotations" / "instances_default.json", coco(shapes))
    return folder / "images" / "default"


def write_cvat(folder, masks):
    shapes = {
        f"{name}.jpg": [cvat_mask(mask)] if mask.any() else [] for name, mask in masks.items()
    }
    write(folder / "annotations.xml", cvat(shapes))
    return folder / "images"


def write_cvat_masks(folder, masks):
    labels = b"# label:color_rgb:parts:actions\nbackground:0,0,0::\npolyp:0,0,20::\nsnare:9,250,9::"
    write(folder / "labelmap.txt", labels)
    write(folder / "ImageSets" / "Segmentation" / "default.txt", "\n".join(masks).encode())
    for (name, mask), kind in itertools.product(masks.items(), ("Class", "Object")):
        if mask.any():
            colours = np.multiply.outer(mask, (0, 0, 20)).astype(np.uint8)
            write(folder / f"Segmentation{kind}" / f"{name}.png", encode(colours))
    return folder / "JPEGImages"


def write_folders(folder, masks):
    for name, mask in masks.items():
        write(folder / "masks" / f"{name}.png", encode(np.uint8(255) * mask))
    return folder / "images"


# Each returns the folder in which its tool puts the frames.
WRITERS = {
    "folder": write_folders,
    "label-studio": write_label_studio,
    "coco": write_coco,
    "cvat": write_cvat,
    "cvat-masks": write_cvat_masks,
}
EXPORTS = [format for format in WRITERS if format != "folder"]


def write_dataset(format, folder, masks, frames=None):
    """The frames go where the tool puts them, unless another folder is named."""
    own = WRITERS[format](folder, masks)
    for name in masks:
        write((frames or own) / f"{name}.jpg", FRAME)
    return folder
