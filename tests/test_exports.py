"""Data sets that are exports of Label Studio, CVAT and COCO, seen through `polypd evaluate`.

The masks that an export should give are its predictions, so any pixel that differs shows.
"""

import base64
import csv
import json

import exports
import numpy as np
import pytest
from exports import (
    EMPTY,
    EXPORTS,
    FRAME,
    HEIGHT,
    WIDTH,
    annotation,
    brush,
    coco,
    coco_rle,
    cvat,
    cvat_mask,
    filled,
    region,
    shape,
    task,
    write_dataset,
    write_json,
)
from pictures import decode, disc, encode, oriented, write
from training_run import Run

A, B = disc(), disc(x=50, y=40)
RING = disc(radius=14) & ~disc(radius=6)
MASKS = {"1": A, "2": RING | B, "patient 7/1": B, "clean": EMPTY, "edge": ~disc(radius=20) & B}
CLICK = region("keypoint", x=40, y=40, width=0.3)
BOX = region("rectangle", x=25, y=25, width=50, height=25, rotation=0)


class Scene:
    """An export with its frames in a folder apart."""

    def __init__(self, polypd, folder):
        self.polypd, self.folder, self.frames = polypd, folder, folder / "elsewhere"

    def evaluate(self, export, masks, *options, code=0):
        if isinstance(export, list | dict):
            export = json.dumps(export).encode()
        if isinstance(export, bytes):
            export = write(self.folder / "set" / "export", export)
            options = ("--images", self.frames, *options)
            for name in masks:
                write(self.frames / f"{name}.jpg", FRAME)
        for name, mask in masks.items():
            write(self.folder / "maps" / f"{name}.png", encode(np.uint8(255) * mask))
        scoring = ("--predictions", self.folder / "maps", "--per-image", self.folder / "rows.csv")
        return self.polypd("evaluate", export, *scoring, *options, code=code).stderr

    def gives(self, export, masks, *options, slack=0):
        """Checks that the export has just these frames and masks, and returns the log."""
        log = self.evaluate(export, masks, *options)
        rows = csv.DictReader((self.folder / "rows.csv").read_text().splitlines())
        wrong = {row["image"]: max(int(row["fp"]) + int(row["fn"]) - slack, 0) for row in rows}
        assert wrong == dict.fromkeys(masks, 0)
        return log

    def refusal(self, export, *options, frames=("1", "2")):
        return self.evaluate(export, dict.fromkeys(frames, A), *options, code=1)


@pytest.fixture
def scene(polypd, tmp_path):
    return Scene(polypd, tmp_path)


# Every format


@pytest.mark.parametrize("format", EXPORTS)
def test_an_export_with_its_frames_is_a_data_set(scene, tmp_path, format):
    folder = write_dataset(format, tmp_path / "set", MASKS)
    subset = "default/" if format == "coco" else ""
    masks = {subset + name: mask for name, mask in MASKS.items()}
    scene.gives(folder, masks)
    file = next(p for p in folder.rglob("*") if p.suffix in (".json", ".xml") or "map" in p.stem)
    scene.gives(file, masks)

    write(scene.frames / "1.jpg", FRAME)
    scene.gives(folder, masks, "--images", scene.frames)


@pytest.mark.parametrize("format", EXPORTS)
def test_an_export_without_frames_asks_for_them(scene, tmp_path, format):
    folder = write_dataset(format, tmp_path / "set", MASKS, scene.frames)
    assert "--images" in scene.refusal(folder)
    scene.gives(folder, MASKS, "--images", scene.frames)

    (scene.frames / "2.jpg").unlink()
    (scene.frames / "clean.jpg").unlink()
    message = scene.refusal(folder, "--images", scene.frames)
    assert message.count("is not among the pictures") == 2 and "clean" in message


def test_every_format_trains_the_same_weights(program, tmp_path):
    masks = {str(x): disc(x=x) for x in range(12, 36, 4)} | {"clean": EMPTY}
    versions = set()
    for format in exports.WRITERS:
        frames = None if format == "folder" else tmp_path / "frames"
        data = write_dataset(format, tmp_path / format, masks, frames)
        run = Run(program, data, data, epochs=1, validation_share=0)
        result = run.finish(images=frames, val=data)
        versions.add((result["version"], result["provenance"]["validation"]["dice"]))
    assert len(versions) == 1


def test_a_changed_outline_is_other_data(program, tmp_path):
    data = write_dataset("coco", tmp_path / "set", {"1": A, "2": B})
    run = Run(program, data, tmp_path, epochs=1)
    run.finish()
    assert run.finish()["already_done"]
    write_dataset("coco", data, {"1": A, "2": RING})
    assert "data" in run.refusal()


def test_sizes_are_compared_once_the_frame_is_upright(polypd, scene, tmp_path):
    folder = write_dataset("coco", tmp_path / "set", {"1": A})
    frame = folder / "images" / "default" / "1.jpg"
    write(frame, oriented(decode(FRAME), 6))
    polypd("evaluate", folder, "--model", "polyp-fast")
    write(frame, oriented(decode(FRAME).swapaxes(0, 1), 6))
    message = polypd("evaluate", folder, "--model", "polyp-fast", code=1).stderr
    assert "48x64" in message and "64x48" in message and "1.jpg" in message


def test_masks_come_before_an_export_but_two_exports_are_ambiguous(scene, tmp_path):
    folder = write_dataset("label-studio", tmp_path / "set", {"1": B})
    write_json(folder / "metadata.json", {"scope": "CF-HQ190"})
    scene.gives(folder, {"1": B})
    exports.write_cvat(folder, {"1": RING})
    message = scene.refusal(folder)
    assert "annotations.xml" in message and "project-7.json" in message
    exports.write_folders(folder, {"1": A})
    scene.gives(folder, {"1": A})


# Labels


def two_labels(first, second):
    shapes = {"1.jpg": [coco_rle(A), coco_rle(B, category_id=2)]}
    return coco(shapes | {"2.jpg": [coco_rle(B, category_id=2)]}, (first, second))


@pytest.mark.parametrize("other", ["instrument", "no polyp", "polyp snare", "2", "息肉"])
def test_labels_that_may_not_be_polyps_need_a_choice(scene, other):
    export = two_labels("Polyp", other)
    message = scene.refusal(export)
    assert "'Polyp'" in message and f"'{other}'" in message and "set label" in message
    scene.gives(export, {"1": A, "2": EMPTY}, "--label", "polyp")
    scene.gives(export, {"1": A | B, "2": B}, "--label", f"polyp, {other}")
    assert "no shape has the label 'polip'" in scene.refusal(export, "--label", "polip")


def test_kinds_of_polyp_are_united(scene):
    assert not scene.gives(two_labels("Adenomatous polyps", "hyperplastic"), {"1": A | B, "2": B})


def test_a_lone_label_is_taken_with_a_warning(scene):
    assert "'Airplane'" in scene.gives([task("1.jpg", brush(A, "Airplane"))], {"1": A})


def test_colours_of_cvat_masks_go_by_their_labels(scene, tmp_path):
    folder = write_dataset("cvat-masks", tmp_path / "set", {"1": A})
    colours = np.multiply.outer(A, (0, 0, 20)) + np.multiply.outer(B, (9, 250, 9))
    write(folder / "SegmentationClass" / "1.png", encode(colours.astype(np.uint8)))
    assert "'snare'" in scene.refusal(folder)
    scene.gives(folder, {"1": A}, "--label", "polyp")
    write(folder / "SegmentationClass" / "1.png", encode(np.uint8(255) * A))
    assert "1.png: no label has the colour #ffffff" in scene.refusal(folder)


# Finding the frames


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("/data/upload/7/64d5510d-149.jpg", "run/149"),
        ("/data/upload/7/64d5510d-149.jpg", "64d5510d-149"),
        ("/data/upload/7/64d5510d-149.jpg", "0a1b2c3d__64d5510d-149"),
        ("/data/upload/7/64d5510d-M%C3%BCller_2.JPG", "müller (2)"),
        ("/data/upload/7/64d5510d-149.png", "149"),
        ("/storage-data/uploaded/?filepath=upload/7/64d5510d-149.jpg", "149"),
        ("/data/local-files/?d=study/case%201/149.jpg", "case 1/149"),
        ("https://bucket.example/study/149.jpg?X-Amz-Signature=1f", "149"),
        ("s3://bucket/study/149.jpg", "study/149"),
        ("C:\\frames\\a\\149.jpg", "a/149"),
        ("50%25.jpg", "50%25"),
        ("frame_000149", "frame_000149"),
    ],
)
def test_a_frame_is_found_by_what_the_tool_calls_it(scene, reference, name):
    write(scene.frames / "other" / "1149.jpg", FRAME)
    scene.gives([task(reference, brush(A))], {name: A})


def test_a_frame_is_never_guessed(scene):
    def refusal(*references):
        tasks = [task(reference, brush(A)) for reference in references]
        return scene.refusal(tasks, frames=("a/1", "b/1", "b/2"))

    assert "elsewhere/a/1.jpg or" in refusal("/data/upload/7/64d5510d-1.jpg")
    assert "a/2.jpg is not among" in refusal("a/1.jpg", "a/2.jpg")
    assert "b/2.jpg fits both" in refusal("b/2.jpg", "/data/upload/7/64d5510d-2.jpg")
    write(scene.folder / "outside.jpg", FRAME)
    assert "outside.jpg is not among" in refusal("a/1.jpg", "../outside.jpg")


def test_a_mask_beside_an_export_does_not_pass_for_its_frame(scene, tmp_path):
    write(tmp_path / "set" / "1.png", encode(np.uint8(255) * A))
    export = write_json(tmp_path / "set" / "result.json", coco({"1.jpg": [coco_rle(A)]}))
    assert "holds no frames" in scene.refusal(export)
    write(tmp_path / "set" / "1.jpg", FRAME)
    scene.gives(export.parent, {"1": A})


def test_subsets_keep_frames_of_one_name_apart(scene):
    write(scene.frames / "Test" / "1.jpg", FRAME)
    scene.gives(cvat({"1.jpg": [cvat_mask(A)]}, subset="Train"), {"Train/1": A})


# Label Studio


def test_regions_are_united_and_only_submitted_work_counts(scene):
    tasks = [
        task("1.jpg", brush(A), brush(B), CLICK, BOX, predictions=[annotation(brush(RING))]),
        task("2.jpg"),
        task("skipped.jpg", annotations=[annotation(was_cancelled=True)]),
        task("new.jpg", annotations=[], drafts=[annotation(brush(A))]),
        task("clicked.jpg", CLICK),
        task("boxed.jpg", BOX),
    ]
    log = scene.gives(tasks, {"1": A | B, "2": EMPTY})
    assert "not annotated: 2 of 6 tasks" in log and "not outlined: 2 of 4 frames" in log


def test_ground_truth_wins_and_otherwise_the_latest(scene):
    old = annotation(brush(A), updated_at="2025-01-09T10:00:00Z")
    new = annotation(brush(B), updated_at="2025-01-10T09:00:00Z")
    skip = annotation(was_cancelled=True, updated_at="2026-01-01T00:00:00Z")
    tasks = [
        task("1.jpg", annotations=[new, old, skip]),
        task("2.jpg", annotations=[old | {"ground_truth": True}, new]),
    ]
    assert "ground truth: 1 of 2 tasks" in scene.gives(tasks, {"1": B, "2": A})


def test_a_project_of_clean_frames_is_a_data_set(scene):
    scene.gives([task("1.jpg"), task("2.jpg")], {"1": EMPTY, "2": EMPTY})


L = np.array([[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]], bool)


@pytest.mark.parametrize(
    ("rle", "mask"),
    [
        ([0, 0, 0, 48, 57, 27, 254, 19, 0, 159, 254, 112, 8, 255, 231, 0], L),
        ([0, 0, 0, 48, 57, 27, 254, 47, 255, 0], np.ones((3, 4), bool)),
        ([0, 1, 56, 128, 57, 27, 255, 255, 255, 0, 231, 15, 224, 0], np.zeros((100, 200), bool)),
        ([0, 0, 0, 8, 57, 27, 248, 96, 32, 64, 96, 145, 132, 128], np.array([[False, True]])),
    ],
)
def test_brush_regions_from_the_reference_encoders(scene, rle, mask):
    scene.gives([task("1.jpg", region("brush", size=mask.shape[::-1], rle=rle))], {"1": mask})


@pytest.mark.parametrize(("level", "edge"), [(255, 127), (150, 60), (1, 0)])
def test_a_soft_brush_is_cut_at_half_of_its_opacity(scene, level, edge):
    rle = exports.brush_rle(np.where(A, level, edge * disc(radius=12)))
    scene.gives([task("1.jpg", region("brush", rle=rle))], {"1": A})


def test_bitmasks_and_labels_in_a_control_of_their_own(scene):
    picture = encode(np.dstack([EMPTY, EMPTY, EMPTY, RING]) * np.uint8(255))
    url = "data:image/png;base64," + base64.b64encode(picture).decode()
    snare = [brush(B, label) | {"id": "b"} for label in (None, "snare")]
    tasks = [task("1.jpg", region("bitmask", imageDataURL=url), *snare)]
    scene.gives(tasks, {"1": RING}, "--label", "Polyp")


# Shapes


def percent(x, y):
    return 100 * x / WIDTH, 100 * y / HEIGHT


def tilted_ellipse(x, y, across, down, degrees):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    place = ((columns - x) + 1j * (rows - y)) * np.exp(-1j * np.radians(degrees))
    return (place.real / across) ** 2 + (place.imag / down) ** 2 <= 1


def test_polygons_are_filled_as_pycocotools_fills_them(scene):
    random = np.random.default_rng(7)
    polygons = {
        str(number): np.round(random.uniform(-20, 80, (3 + number % 9, 2)), number % 3).tolist()
        for number in range(90)
    }
    polygons = {name: points for name, points in polygons.items() if filled(*points).any()}
    masks = {name: filled(*points) for name, points in polygons.items()}
    assert len(masks) > 80

    def each(draw):
        return {f"{name}.jpg": [draw(points)] for name, points in polygons.items()}

    def spelled(points):
        return ";".join(f"{x:.2f},{y:.2f}" for x, y in points)

    scene.gives(coco(each(lambda points: {"segmentation": [np.ravel(points).tolist()]})), masks)
    scene.gives(cvat(each(lambda points: shape("polygon", points=spelled(points)))), masks)


def test_label_studio_s_shapes_are_in_percent_and_turn_about_x_and_y(scene):
    triangle = [(8, 6), (56, 12), (16, 42)]
    (x, y), (across, down) = percent(30, 22), percent(18, 7)
    ellipse = region("ellipse", x=x, y=y, radiusX=across, radiusY=down, rotation=30)
    polygon = region("polygon", points=[percent(*point) for point in triangle], closed=True)
    scene.gives([task("1.jpg", polygon)], {"1": filled(*triangle)})
    scene.gives([task("1.jpg", ellipse)], {"1": tilted_ellipse(30, 22, 18, 7, 30)}, slack=8)

    box = region("rectangle", x=x, y=y, width=across, height=down, rotation=90)
    log = scene.gives([task("1.jpg", box)], {"1": filled((30, 22), (30, 40), (23, 40), (23, 22))})
    assert "the boxes were filled" in log


def test_cvat_s_shapes_turn_about_their_centres(scene):
    ellipse = shape("ellipse", cx=30, cy=22, rx=18, ry=7, rotation=30)
    shapes = {"1.jpg": [ellipse, shape("tag", "blurred")], "2.jpg": [shape("points", points="1,1")]}
    scene.gives(cvat(shapes), {"1": tilted_ellipse(30, 22, 18, 7, 30)}, slack=8)
    box = shape("box", xtl=10, ytl=20, xbr=40, ybr=30, rotation=90)
    scene.gives(cvat({"1.jpg": [box]}), {"1": filled((20, 10), (30, 10), (30, 40), (20, 40))})


def test_runs_of_every_kind_give_back_their_masks(scene):
    random = np.random.default_rng(8)
    masks = {str(share): random.random(A.shape) < share / 100 for share in (1, 50, 99, 100)}

    def each(draw):
        return {f"{name}.jpg": [draw(mask)] for name, mask in masks.items()}

    def counts(mask):
        lengths = exports.run_lengths(mask.ravel("F"))
        return {"segmentation": {"size": mask.shape, "counts": lengths}, "iscrowd": 1}

    for export in (coco(each(coco_rle)), coco(each(counts)), cvat(each(cvat_mask))):
        scene.gives(export, masks)


def test_coco_as_other_tools_write_it(scene):
    square = [8, 8, 20, 8, 20, 20, 8, 20]
    export = coco({"1.jpg": [{"segmentation": square, "image_id": "0"}], "2.jpg": []})
    export["images"][1] |= {"width": None, "height": None}
    text = "\ufeff" + json.dumps(dict(reversed(export.items())), indent=1).replace("\n", "\r\n")
    log = scene.gives(text.encode(), {"1": filled(*square), "2": EMPTY})
    assert "having no shape: 1 of 2 frames" in log


# What cannot be used


def rle_of(counts, size=(HEIGHT, WIDTH)):
    return coco({"1.jpg": [{"segmentation": {"size": size, "counts": counts}}]})


GOOD = json.dumps([task("1.jpg", brush(A)), task("2.jpg")]).encode()
CHOICE = {"type": "choices", "value": {"choices": ["Polyp"]}}
STRIPES = coco({"1.jpg": [{"segmentation": {"size": [8000] * 2, "counts": [8000] * 8000}}]})
STRIPES["images"][0] |= {"width": 8000, "height": 8000}
REFUSALS = {
    "cut short": GOOD[:-30],
    "more follows": GOOD + b"\n" + GOOD,
    "line 3: invalid token": GOOD.replace(b"false", b"\n\nFalse", 1),
    "comma is expected": GOOD.replace(b'}, {"data"', b'} {"data"'),
    "UTF-16": GOOD.decode().encode("utf-16"),
    "is empty": b"\n",
    "not the JSON of": FRAME,
    "not JSON-MIN": [{"image": "1.jpg", "tag": [brush(A)["value"]], "annotation_id": 1}],
    "none of its 1 tasks has a submitted": [task("1.jpg", annotations=[])],
    "no annotation that outlines": [task("1.jpg", CHOICE)],
    "keeps brush regions in its JSON": coco({"1.jpg": []}),
    "outlines anything": coco({"1.jpg": [{"segmentation": [[0.1, 0.1, 0.3, 0.1, 0.2, 0.3]]}]}),
    "64x48 needs 12288": [task("1.jpg", region("brush", rle=exports.brush_rle(L)))],
    "region is cut short": [task("1.jpg", region("brush", rle=exports.brush_rle(A)[:-9]))],
    "other than bytes": [task("1.jpg", region("brush", rle=[0, 300]))],
    '"points" holds something other': [task("1.jpg", region("polygon", points=[["1", "2"]]))],
    "both 64x48 and 4x3": [task("1.jpg", brush(A), brush(L))],
    "both 'img' and 'other'": [task("1.jpg", brush(A), brush(B) | {"to_name": "other"})],
    "vector regions": [task("1.jpg", region("vector", vertices=[]))],
    "given as 100000x100000": [task("1.jpg", region("brush", size=(10**5, 10**5), rle=[]))],
    "cover 12 pixels, not 3072": rle_of("421O3"),
    "cover more than 3072": rle_of([3000, 100]),
    "negative length": rle_of([3000, -8, 80]),
    "damaged at character 1": rle_of("b'421O3'"),
    "both 64x48 and 48x64": rle_of([3072], (WIDTH, HEIGHT)),
    "more than 2097152 runs": STRIPES,
    "far outside": coco({"1.jpg": [{"segmentation": [[0, 0, 1e300, 0, 5, 5]]}]}),
    "no image has the id '9'": coco({"1.jpg": [coco_rle(A), coco_rle(A, image_id=9)]}),
    "line 6: unclosed token": cvat({"1.jpg": [cvat_mask(A)]})[:-60],
    "not for video": b"<annotations><track/></annotations>",
    "not <annotation>": b"<annotation><object/></annotation>",
    "'NaN', which is no number": cvat({"1.jpg": [shape("polygon", points="1,1;2,NaN")]}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_cannot_be_used_is_refused_with_the_cause(scene, cause):
    message = scene.refusal(REFUSALS[cause])
    assert cause in message and "set/export" in message


def test_every_damaged_drawing_is_named(scene):
    names = [f"f{number}" for number in range(20)]
    tasks = [task(f"{name}.jpg", region("brush", rle=[1])) for name in names]
    message = scene.refusal(tasks, frames=names)
    assert all(f"{name}.jpg: the brush region" in message for name in names)
