"""Clicks and boxes, in the service, `segment` and `evaluate`.

The decoder here is barely trained. What is checked must hold whatever the network says.
"""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pictures import decode, dice, encode, oriented
from PIL import Image
from pycocotools import mask as coco
from service import HEIGHT, WIDTH, Service, detail, map_of, mask_of, text
from training_run import Run, files_of

CLICK, BOX = [[120, 90, 1]], [60, 40, 130, 110]
VIEW = [200, 60, WIDTH, HEIGHT]  # of the screen


@pytest.fixture(scope="module")
def few(rendered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few") / "few"
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        for path in files_of(rendered / part)[:8]:
            shutil.copy(path, folder / part)
    return folder


@pytest.fixture(scope="module")
def models(program, few, tmp_path_factory):
    """Named like the shipped ones, which a service then does not load. `polyp` takes no prompts."""
    folder = tmp_path_factory.mktemp("models")
    for name, weight in (("polyp-fast", 1), ("polyp", 0)):
        work = tmp_path_factory.mktemp("run")
        run = Run(program, few, work, epochs=1, validation_share=0, prompt_weight=weight)
        run.finish(start="polyp-fast" if weight else None)
        shutil.copy(run.out, folder / f"{name}.safetensors")
    return folder


@pytest.fixture(scope="module")
def model(models):
    return models / "polyp-fast.safetensors"


@pytest.fixture(scope="module")
def service(program, models, model):
    with Service(
        program, "--models-dir", models, "--model", model, "--precision", "fp32"
    ) as served:
        yield served


@pytest.fixture(scope="module")
def pixels(rendered):
    """The lit middle of a frame, with no border."""
    image = Image.open(files_of(rendered / "images")[0]).convert("RGB")
    width, height = image.size
    middle = image.crop((width // 3, height // 3, width * 2 // 3, height * 2 // 3))
    return np.maximum(np.asarray(middle.resize((WIDTH, HEIGHT))), [90, 40, 30]).astype(np.uint8)


@pytest.fixture(scope="module")
def frame(pixels):
    return encode(pixels)


@pytest.fixture(scope="module")
def screen(pixels):
    whole = np.zeros((360, 640, 3), np.uint8)
    whole[VIEW[1] : VIEW[1] + HEIGHT, VIEW[0] : VIEW[0] + WIDTH] = pixels
    return encode(whole)


def ask(service, file, **options):
    return service.segment(json={"image": text(file), "include": "probability"} | options)


def inside(box):
    x, y, width, height = box
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[max(y, 0) : y + height, max(x, 0) : x + width] = True
    return mask


def ran_the_trunk(service, file, **options):
    reply = service.post(json={"image": text(file)} | options)
    assert reply.status_code == 200
    times = dict(stage.split(";dur=") for stage in reply.headers["Server-Timing"].split(", "))
    assert (float(times["decode"]) > 0) == (float(times["network"]) > 0)
    return float(times["network"]) > 0


def test_every_spelling_gives_one_answer(service, frame):
    points = [[120, 90, 1], [80, 60, 0]]
    expected = ask(service, frame, points=points, box=BOX)["mask"]
    as_text = {"points": json.dumps(points), "box": json.dumps(BOX)}
    for request in (
        {"data": frame, "params": as_text},
        {"data": frame, "params": {"points": "[120,90],[80,60,false]", "box": "60,40,130,110"}},
        {"data": as_text, "files": {"image": frame}},
        {"data": {"points": points, "box": BOX}, "files": {"image": frame}},
        {"json": {"image": text(frame)} | as_text},
        {"json": {"image": text(frame), "points": [[120.7, 90.2, True], [80, 60, 0]], "box": BOX}},
    ):
        assert service.segment(**request)["mask"] == expected
    assert ask(service, frame, points=[], box=[]) == ask(service, frame)


@pytest.mark.parametrize("threshold", [0, 0.02, 0.5, 0.98, 1])
def test_clicks_are_honoured_and_select(service, frame, threshold):
    random = np.random.default_rng(1)
    for count in (1, 2, 5, 64):
        places = random.choice(WIDTH * HEIGHT, count, replace=False).tolist()
        points = [[at % WIDTH, at // WIDTH, 1 - i % 2] for i, at in enumerate(places)]
        result = ask(service, frame, points=points, threshold=threshold, min_area=10**6)
        mask = mask_of(result)
        assert [int(mask[y, x]) for x, y, _ in points] == [label for *_, label in points]
        for polyp in result["polyps"]:
            region = coco.decode(polyp["rle"])
            assert any(region[y, x] for x, y, _ in points)
        if threshold == 0.5 and count <= 5:
            assert np.array_equal(map_of(result, "probability") > 127, mask)


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
@pytest.mark.parametrize("box", [BOX, [0, 0, 1, 1], [150, 3, 2, 200], [280, 200, 50, 50]])
def test_a_box_holds_the_mask_and_is_never_empty(service, frame, box, threshold):
    result = ask(service, frame, box=box, threshold=threshold, min_area=10**6)
    mask = mask_of(result)
    assert mask.any()
    assert not (mask & ~inside(box)).any()
    assert any("outside the image" in each for each in result["warnings"]) == (box[0] == 280)


def test_a_negative_click_in_a_corner_leaves_most_of_a_small_box(service, frame):
    def area(**more):
        return mask_of(ask(service, frame, box=[40, 60, 14, 14], **more)).sum()

    assert area(points=[[53, 73, 0]]) > area() / 3


def test_a_positive_click_makes_room_outside_the_box(service, frame):
    mask = mask_of(ask(service, frame, box=BOX, points=[[200, 90, 1], [70, 50, 0]], threshold=0))
    assert mask[88:93, 185:205].all()
    assert not mask[50, 70]
    assert not mask[:, : BOX[0]].any()


def test_prompts_are_in_the_upright_picture(service, pixels, frame):
    expected = ask(service, frame, points=CLICK, box=BOX)
    for orientation in (2, 6):
        turned = oriented(pixels, orientation, "TIFF")
        assert ask(service, turned, points=CLICK, box=BOX) == expected


def test_prompts_follow_the_field_of_view(service, frame, screen):
    x, y = VIEW[:2]
    plain = ask(service, frame, points=CLICK, box=BOX)
    moved = {"points": [[120 + x, 90 + y, 1], [5, 5, 0]], "box": [60 + x, 40 + y, *BOX[2:]]}
    result = ask(service, screen, **moved)
    assert result["field_of_view"] == VIEW
    for name in ("mask", "probability"):
        assert np.array_equal(
            map_of(result, name)[y : y + HEIGHT, x : x + WIDTH], map_of(plain, name)
        )
    assert ask(service, screen, box=[0, 0, 640, 360])["field_of_view"] == VIEW


@pytest.mark.parametrize("prompt", [{"points": [[30, 30, 1]]}, {"box": [20, 20, 21, 21]}])
def test_a_prompt_outside_the_view_gets_the_whole_image(service, screen, prompt):
    result = ask(service, screen, **prompt)
    assert result["field_of_view"] == [0, 0, 640, 360]
    assert "outside the endoscope's field of view" in result["warnings"][0]
    assert mask_of(result)[20:41, 20:41].any()
    assert result["mask"] == ask(service, screen, crop="none", **prompt)["mask"]


def test_a_flat_frame_stays_empty(service):
    assert ask(service, encode(np.zeros((HEIGHT, WIDTH, 3), np.uint8)), box=BOX)["polyps"] == []


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"points": [[WIDTH, 5, 1]]}, "(300, 5) is outside the 300x220 image"),
        ({"points": [*CLICK, [5, -0.5, 0]]}, "(5, -1) is outside"),
        ({"box": [0, HEIGHT, 9, 9]}, "[0,220,9,9] is outside"),
        ({"box": {"x": 1}}, "box must be an array"),
        ({"box": BOX, "model": "polyp"}, "takes no prompts"),
    ],
)
def test_refusals(service, frame, options, named):
    assert named in detail(service.post(json={"image": text(frame)} | options), 400)


def test_models_say_whether_they_take_prompts(service):
    listed = {each["name"]: each["prompts"] for each in service.get("/models").json()["models"]}
    assert listed == {"polyp-fast": True, "polyp": False}


def test_a_second_prompt_skips_the_trunk(service, pixels):
    file, other = encode(pixels[::-1].copy()), encode(pixels[:, ::-1].copy())
    assert ran_the_trunk(service, file)
    assert ran_the_trunk(service, file, points=CLICK)
    assert not ran_the_trunk(service, file, box=BOX, include="depth,overlay")
    assert ran_the_trunk(service, file, box=BOX, crop="none")
    assert ran_the_trunk(service, other, box=BOX)


def test_remembered_frames_get_the_same_answers(service, pixels):
    files = [encode(np.roll(pixels, shift, 1)) for shift in (10, 50, 90)]

    def answer(file):
        return ask(service, file, points=CLICK, include="depth,probability,overlay")

    first = [answer(file) for file in files]
    assert len({result["probability"] for result in first}) == len(files)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, files * 4)) == first * 4


def test_on_a_card(program, stand_in, service, models, model, frame):
    options = ("--models-dir", models, "--model", model, "--precision", "fp32", "--max-batch", 1)
    with Service(program, *options, "--device", "cuda", **stand_in) as card:
        for prompt in ({"points": CLICK}, {"box": BOX}, {}):
            found, expected = (
                map_of(ask(each, frame, threshold=0, **prompt), "probability").astype(int)
                for each in (card, service)
            )
            assert np.abs(found - expected).max() <= 1


def test_segment_takes_prompts(polypd, service, models, model, frame, tmp_path):
    (tmp_path / "a.png").write_bytes(frame)

    def segment(*options, model=model, code=0):
        common = ("--out", tmp_path / "out", "--model", model, "--precision", "fp32", "--json")
        return polypd("segment", tmp_path / "a.png", *common, *options, code=code)

    for prompt in ({"box": BOX}, {"points": CLICK}, {"points": [[20, 200, 1]]}, {}):
        options = [word for key, value in prompt.items() for word in (f"--{key}", value)]
        assert json.loads(segment(*options).stdout)["segmented"] == 1
        mask = decode((tmp_path / "out" / "a.png").read_bytes()) > 0
        assert np.array_equal(mask, mask_of(ask(service, frame, **prompt)))
        assert json.loads(segment(*options).stdout)["skipped"] == 1

    assert "outside the 300x220 image" in segment("--points", "400,9", code=1).stderr
    assert "all are negative" in segment("--points", "4,9,0", code=2).stderr
    assert "no prompts" in segment("--box", BOX, model=models / "polyp.safetensors", code=2).stderr


def true_prompt(kind, truth):
    if not truth.any():
        return {}
    rows, columns = np.nonzero(truth)
    if kind == "box":
        x, y = int(columns.min()), int(rows.min())
        return {"box": [x, y, int(columns.max()) + 1 - x, int(rows.max()) + 1 - y]}
    around = np.pad(truth, 1)
    edge = truth & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
    edge_rows, edge_columns = np.nonzero(edge)
    squares = (rows[:, None] - edge_rows) ** 2 + (columns[:, None] - edge_columns) ** 2
    deepest = squares.min(axis=1).argmax()
    return {"points": [[int(columns[deepest]), int(rows[deepest]), 1]]}


@pytest.mark.parametrize("kind", ["box", "click"])
def test_evaluate_prompts_with_the_true_mask(polypd, service, model, frame, tmp_path, kind):
    truths = [inside([0, 0, 0, 0]), inside([0, 0, 90, 70]), inside(BOX) | inside([230, 20, 30, 30])]
    for part in ("images", "masks"):
        (tmp_path / part).mkdir()
    for i, truth in enumerate(truths):
        (tmp_path / "images" / f"{i}.png").write_bytes(frame)
        (tmp_path / "masks" / f"{i}.png").write_bytes(encode(truth.astype(np.uint8) * 255))

    def expected(truth):
        mask = mask_of(ask(service, frame, **true_prompt(kind, truth)))
        return dice(mask, truth) if (mask | truth).any() else 1

    options = ("--model", model, "--precision", "fp32", "--prompt", kind, "--json")
    scores = json.loads(polypd("evaluate", tmp_path, *options).stdout)
    assert scores["prompt"] == kind
    assert scores["mean"]["dice"] == pytest.approx(np.mean([expected(each) for each in truths]))


def test_evaluate_refuses_prompts_that_nothing_takes(polypd, models, few):
    plain = ("--model", models / "polyp.safetensors")
    assert "no prompts" in polypd("evaluate", few, "--prompt", "box", *plain, code=2).stderr
    given = ("--predictions", few / "masks")
    assert "omit --prompt" in polypd("evaluate", few, "--prompt", "box", *given, code=2).stderr
