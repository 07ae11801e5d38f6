"""What prompts must achieve with a trained decoder: the shipped polyp-fast, on rendered frames."""

import json

import numpy as np
import pytest
from pictures import decode, dice, encode
from service import HEIGHT, WIDTH, Service, best_sample, mask_of, text


@pytest.fixture(scope="module")
def service(program):
    with Service(program, "--model", "polyp-fast") as running:
        yield running


@pytest.fixture(scope="module")
def twins(service, rendered):
    """A frame beside its mirror image, and the polyp that it shows best on the left."""
    sample = best_sample(service, rendered)
    image = decode(sample["image"])
    left = mask_of(service.segment(sample["image"], params={"box": largest_box(service, sample)}))
    assert left.sum() > 500
    return encode(np.hstack([image, image[:, ::-1]])), np.hstack([left, np.zeros_like(left)])


def largest_box(service, sample):
    return max(service.segment(sample["image"])["polyps"], key=lambda polyp: polyp["area"])["box"]


def middle_of(mask):
    rows, columns = np.nonzero(mask)
    return int(columns.mean()), int(rows.mean())


def ask(service, file, **prompt):
    return service.segment(json={"image": text(file), "crop": "none"} | prompt)


def test_the_true_prompt_raises_dice(polypd, rendered):
    def score(prompt):
        options = ("--model", "polyp-fast", "--prompt", prompt, "--json")
        return json.loads(polypd("evaluate", rendered, *options).stdout)["mean"]["dice"]

    unaided, click, box = map(score, ("none", "click", "box"))
    assert box > max(unaided, 0.8)
    assert click > max(unaided - 0.05, 0.7)  # one click cannot find a frame's second polyp


def test_a_click_chooses_between_two_polyps(service, twins):
    file, left = twins
    for polyp in (left, left[:, ::-1]):
        mask = mask_of(ask(service, file, points=[[*middle_of(polyp), 1]]))
        assert dice(mask, polyp) > 0.6
        assert (mask & polyp[:, ::-1]).sum() < 0.1 * polyp.sum()


def test_a_negative_click_takes_a_part_away(service, twins):
    file, left = twins
    x, y = middle_of(left)
    before = mask_of(ask(service, file, points=[[x, y, 1]]))
    near_edge = (x + 3 * int(np.flatnonzero(before[y]).min())) // 4
    after = mask_of(ask(service, file, points=[[x, y, 1], [near_edge, y, 0]]))
    assert 0.2 * before.sum() < after.sum() < before.sum()


def test_the_decoder_outlines_what_a_box_holds_on_plain_mucosa(service):
    light = np.linspace(0.7, 1, WIDTH)[None, :, None] * np.ones((HEIGHT, 1, 1))
    file = encode((light * [210, 120, 90]).astype(np.uint8))
    assert ask(service, file)["polyps"] == []
    result = ask(service, file, box=[100, 60, 80, 70])
    assert result["warnings"] == []
    assert mask_of(result).sum() > 0.4 * 80 * 70
