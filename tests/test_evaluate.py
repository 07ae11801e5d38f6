"""`polypd evaluate`: how masks are read, and what the figures mean."""

import csv
import json
import os

import numpy as np
import pictures
import pytest
from pictures import BLACK, GREEN, RED, disc, encode, paint, write
from PIL import Image
from report_page import Page
from scipy import ndimage, stats

SHAPE = disc()
SECOND = disc(x=50, y=35, radius=6)
EMPTY = np.zeros_like(SHAPE)
FRAME = encode(paint(SHAPE, (200, 90, 80)))
MASK = encode(paint(SHAPE))
RED_AND_GREEN = {
    "rgb": encode(paint(SHAPE, RED) + paint(SECOND, GREEN)),
    "palette": pictures.palette_png(SHAPE + 2 * SECOND, [BLACK, RED, GREEN]),
}


class Study:
    """Data sets, and a folder of predictions with a subfolder for each."""

    def __init__(self, polypd, folder):
        self.polypd, self.folder, self.sets = polypd, folder, {}

    def add(self, truth=MASK, prediction=MASK, name="a", dataset="set", part="masks"):
        self.sets[dataset] = self.folder / dataset
        write(self.folder / dataset / "images" / f"{name}.png", FRAME)
        write(self.folder / dataset / part / f"{name}.png", truth)
        if prediction:
            write(self.folder / "maps" / dataset / f"{name}.png", prediction)
        return self

    def run(self, *options, code=0):
        maps = self.folder / "maps"
        return self.polypd(
            "evaluate", *self.sets.values(), "--predictions", maps, *options, code=code
        )

    def json(self, *options):
        return json.loads(self.run("--json", *options).stdout)

    def means(self, *options):
        return self.json(*options)["datasets"][0]

    def rows(self, *options):
        self.run("--per-image", self.folder / "rows.csv", *options)
        with open(self.folder / "rows.csv", newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def refusal(self, *options):
        result = self.run("--json", *options, code=1)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def study(polypd, tmp_path):
    return Study(polypd, tmp_path)


def grey_png(rows, dtype=np.uint8):
    return encode(np.array(rows, dtype))


@pytest.mark.parametrize("form", pictures.EXACT_MASKS)
def test_every_form_of_a_true_mask_means_the_same_pixels(study, form):
    (row,) = study.add(truth=pictures.EXACT_MASKS[form](SHAPE)).rows()
    assert (int(row["tp"]), int(row["fp"]), int(row["fn"])) == (SHAPE.sum(), 0, 0)


@pytest.mark.parametrize("form", pictures.EXACT_MASKS)
def test_a_finished_mask_may_be_the_prediction_in_any_form(study, form):
    assert study.add(prediction=pictures.EXACT_MASKS[form](SHAPE)).means()["dice"] == 1


def test_a_jpeg_mask_is_cut_at_half_scale_and_the_rule_is_stated(study):
    truth = encode(paint(SHAPE), "JPEG", quality=75)
    assert (pictures.decode(truth) > 0).sum() > 1.3 * SHAPE.sum()
    (row,) = study.add(truth).rows()
    assert float(row["dice"]) == 1
    assert "127" in row["mask_rule"]


def test_a_jpeg_mask_of_0_and_1_is_refused_and_not_taken_as_empty(study):
    study.add(encode(paint(SHAPE, 1), "JPEG", quality=95))
    assert "save it as PNG" in study.refusal()


@pytest.mark.parametrize("quality", [10, 40, 70, 95])
def test_a_black_jpeg_mask_is_empty_however_it_was_rounded(study, quality):
    truth = encode(paint(EMPTY), "JPEG", quality=quality)
    assert study.add(truth, encode(paint(EMPTY))).means()["dice"] == 1


def test_a_red_jpeg_mask_is_neither_empty_nor_swollen(study):
    truth = encode(paint(SHAPE, RED), "JPEG", quality=75, subsampling=2)
    assert study.add(truth).means()["dice"] > 0.97


def test_a_mask_with_every_grey_level_is_cut_and_warned_about(study):
    small = Image.fromarray(paint(disc(16, 12, 6, 5, 3)))
    blurred = np.array(small.resize((64, 48), Image.Resampling.BICUBIC))
    study.add(encode(blurred), encode(paint(blurred > 127)))
    assert study.means()["dice"] == 1
    assert "warning" in study.run().stderr


@pytest.mark.parametrize("form", RED_AND_GREEN)
def test_red_and_green_regions_are_united_with_a_warning(study, form):
    (row,) = study.add(RED_AND_GREEN[form], encode(paint(SHAPE | SECOND))).rows()
    assert float(row["dice"]) == 1
    assert "several colours" in row["warnings"]


@pytest.mark.parametrize("form", RED_AND_GREEN)
def test_foreground_picks_one_colour(study, form):
    assert study.add(RED_AND_GREEN[form]).means("--foreground", "#ff0000")["dice"] == 1


def test_several_class_indices_are_refused_until_foreground_names_one(study):
    study.add(encode(paint(SHAPE, 2) + paint(SECOND, 1)))
    message = study.refusal()
    assert "masks/a.png" in message and "foreground" in message
    assert study.means("--foreground", 2)["dice"] == 1


def test_an_inverted_mask_is_refused_until_foreground_names_black(study):
    study.add(encode(paint(~SHAPE)))
    assert "foreground" in study.refusal()
    assert study.means("--foreground", 0)["dice"] == 1


def test_a_polyp_may_cover_most_of_the_frame(study):
    large = encode(paint(disc(x=32, y=24, radius=27)))
    assert (pictures.decode(large) > 0).mean() > 0.6
    assert study.add(large, large).means()["dice"] == 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_is_turned_upright_before_it_is_compared(study, orientation):
    assert study.add(pictures.oriented(paint(SHAPE), orientation)).means()["dice"] == 1


def test_every_pair_of_unequal_size_is_named_with_both_sizes(study):
    study.add(name="good")
    study.add(encode(paint(SHAPE.T)), name="turned")
    study.add(encode(paint(SHAPE[::2, ::2])), name="halved")
    halved, turned, _ = study.refusal().splitlines()
    assert all(text in halved for text in ("halved.png", "64x48", "32x24"))
    assert all(text in turned for text in ("turned.png", "64x48", "48x64"))


@pytest.mark.parametrize(
    ("predicted", "truth", "expected"),
    [
        (EMPTY, EMPTY, [1, 1, None, 1, None]),
        (EMPTY, SHAPE, [0, 0, 0, 1, None]),
        (SHAPE, EMPTY, [0, 0, None, pytest.approx(1 - SHAPE.mean()), 0]),
        (SHAPE, SHAPE, [1, 1, 1, 1, 1]),
    ],
)
def test_empty_masks_give_one_zero_or_null_but_never_nan(study, predicted, truth, expected):
    means = study.add(encode(paint(truth)), encode(paint(predicted))).means()
    metrics = ("dice", "iou", "sensitivity", "specificity", "precision")
    assert [means[metric] for metric in metrics] == expected
    assert study.rows()[0]["both_empty"] == str(int(not (predicted | truth).any()))


def test_dice_is_that_of_the_foreground_at_the_stated_threshold(study):
    truth = grey_png([[255, 255, 0, 0], [255, 255, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    probability = grey_png([[250, 200, 140, 9], [128, 127, 130, 0], [60, 0, 0, 0], [0, 0, 0, 0]])
    (row,) = study.add(truth, probability).rows()
    assert [int(row[count]) for count in ("tp", "fp", "fn", "tn")] == [3, 2, 1, 10]
    assert float(row["dice"]) == pytest.approx(6 / 9)
    assert float(row["iou"]) == pytest.approx(3 / 6)

    stricter = study.json("--threshold", 0.7)
    assert stricter["threshold"] == 0.7
    assert stricter["datasets"][0]["dice"] == pytest.approx(4 / 6)


def test_a_faint_map_is_not_stretched(study):
    faint = paint(SHAPE, 40) + paint(disc(radius=4), 20) + paint(disc(radius=2), 9)
    assert study.add(encode(paint(EMPTY)), encode(faint)).means()["dice"] == 1


def test_only_0_and_1_is_a_faint_map_if_the_other_maps_are_graded(study):
    study.add(encode(paint(EMPTY)), encode(paint(SHAPE, 1)), name="clean")
    study.add(name="finished")
    assert [float(row["dice"]) for row in study.rows()] == [0, 1]
    study.add(prediction=encode(paint(SHAPE, 240, 3)), name="graded")
    assert [float(row["dice"]) for row in study.rows()] == [1, 1, 1]


def test_a_nearly_black_stain_is_not_a_second_class(study):
    stained = paint(SHAPE)
    stained[44:47, 40:48] = 11
    assert study.add(encode(stained)).means()["dice"] == 1


def test_min_area_drops_specks_from_predictions(study):
    speck = disc(x=55, y=40, radius=1)
    study.add(prediction=encode(paint(SHAPE | speck)))
    assert study.means("--min-area", speck.sum())["dice"] < 1
    assert study.means("--min-area", speck.sum() + 1)["dice"] == 1


def test_means_are_over_images_and_count_the_nulls_left_out(study):
    study.add(name="found")
    study.add(encode(paint(disc(radius=2))), encode(paint(EMPTY)), name="missed")
    means = study.means()
    assert (means["images"], means["dice"], means["precision"]) == (2, 0.5, 1)
    assert (means["nulls"]["dice"], means["nulls"]["precision"]) == (0, 1)
    assert "precision leaves out 1 of 2" in study.run().stdout


def test_the_mean_over_sets_weighs_each_set_alike(study):
    for name in "abc":
        study.add(name=name, dataset="large")
    study.add(prediction=encode(paint(EMPTY)), dataset="small")
    result = study.json()
    assert [(s["name"], s["dice"]) for s in result["datasets"]] == [("large", 1), ("small", 0)]
    assert result["mean"]["dice"] == 0.5
    (line,) = [line for line in study.run().stdout.splitlines() if line.startswith("mean")]
    assert line.split()[3] == "0.5000"


def hausdorff_oracle(predicted, truth):
    a, b = (mask & ~ndimage.binary_erosion(mask) for mask in (predicted, truth))
    distances = (ndimage.distance_transform_edt(~b)[a], ndimage.distance_transform_edt(~a)[b])
    return max(np.percentile(each, 95) for each in distances)


def test_hd95_agrees_with_scipys_distance_transform(study):
    random = np.random.default_rng(2)

    def blobs():
        field = ndimage.gaussian_filter(random.normal(size=SHAPE.shape), random.uniform(0, 6))
        return field > np.quantile(field, random.uniform(0.7, 0.999))

    pairs = [(SHAPE, SHAPE), (SECOND, SHAPE), *((blobs(), blobs()) for _ in range(40))]
    for number, (predicted, truth) in enumerate(pairs):
        study.add(encode(paint(truth)), encode(paint(predicted)), name=str(number))
    found = [float(row["hd95"]) for row in study.rows("--foreground", 255)]
    assert found == pytest.approx([hausdorff_oracle(*pair) for pair in pairs])
    assert found[0] == 0


def test_a_missed_polyp_has_no_hd95_and_is_counted(study):
    means = study.add().add(prediction=encode(paint(EMPTY)), name="missed").means()
    assert (means["hd95"], means["nulls"]["hd95"]) == (0, 1)


def test_the_interval_of_dice_agrees_with_scipys_bootstrap(study):
    random = np.random.default_rng(3)
    for number in range(40):
        predicted = encode(paint(np.roll(SHAPE, int(random.exponential(4)), axis=1)))
        study.add(prediction=predicted, name=str(number), dataset="ab"[number < 10])
    rows, result = study.rows(), study.json()
    dice = {name: [float(row["dice"]) for row in rows if row["dataset"] == name] for name in "ba"}

    def expected(*sets):
        def mean(*samples, axis):
            return np.mean([sample.mean(axis) for sample in samples], axis=0)

        found = stats.bootstrap(sets, mean, vectorized=True, method="percentile", random_state=1)
        return pytest.approx(list(found.confidence_interval), abs=found.standard_error / 5)

    for dataset in result["datasets"]:
        assert dataset["dice_interval"] == expected(dice[dataset["name"]])
    assert result["mean"]["dice_interval"] == expected(*dice.values())
    assert "{:.4f} to {:.4f}".format(*result["mean"]["dice_interval"]) in study.run().stdout


def test_dice_is_given_by_the_size_of_the_true_polyp(study):
    for name, radius, found in (("a", 2, False), ("b", 3, True), ("c", 6, True), ("d", 20, False)):
        truth = disc(x=32, y=24, radius=radius)
        study.add(encode(paint(truth)), encode(paint(truth & found)), name=name)
    study.add(encode(paint(EMPTY)), name="false alarm")
    assert [(each["size"], each["images"], each["dice"]) for each in study.means()["by_size"]] == [
        ("no polyp", 1, 0),
        ("up to 1%", 2, 0.5),
        ("1 to 5%", 1, 1),
        ("5 to 15%", 0, None),
        ("over 15%", 1, 0),
    ]
    table = study.run().stdout
    assert "0.5000 (2)" in table and "5 to 15%" not in table


def test_missing_predictions_fail_the_run_and_are_all_named(study):
    study.add(name="there")
    for number in range(40):
        study.add(prediction=None, name=f"absent-{number}")
    message = study.refusal("--per-image", study.folder / "rows.csv")
    assert all(f"absent-{number}.png has no prediction" in message for number in range(40))
    assert not (study.folder / "rows.csv").exists()


def test_damaged_files_fail_the_run_and_are_all_named(study):
    study.add(name="good", dataset="first")
    study.add(truth=pictures.truncated(MASK), name="cut", dataset="first")
    study.add(prediction=b"not a picture", name="text", dataset="second")
    message = study.refusal()
    assert "masks/cut.png" in message and "second/text.png" in message


def test_predictions_may_lie_directly_in_the_folder_among_other_files(study):
    study.add(prediction=None)
    for name in ("a_pred.png", "a.overlay.png", "unrelated.png", "notes.txt", "film.mp4"):
        write(study.folder / "maps" / name, MASK if name == "a_pred.png" else b"?")
    assert study.means()["dice"] == 1


def test_one_folder_cannot_pass_for_the_predictions_of_two_sets(study):
    study.add(prediction=None, dataset="first").add(prediction=None, dataset="second")
    write(study.folder / "maps" / "a.png", MASK)
    assert "subfolder" in study.refusal()


def test_names_stay_text_in_every_output(study):
    hostile = os.fsdecode(b"=1+1\x1b[2J\xff")
    study.add(name='@SUM(1),"x"\nü', dataset=hostile)
    (row,) = study.rows()
    assert (row["dataset"], row["image"]) == ("'=1+1\x1b[2J\ufffd", '\'@SUM(1),"x"\nü')
    assert study.means()["name"] == "=1+1\x1b[2J\ufffd"
    assert "\x1b" not in study.run().stdout


def test_per_image_replaces_only_its_own_kind_of_file(study):
    assert study.add().rows() == study.rows()
    notes = write(study.folder / "notes.csv", b"patient,finding\n")
    assert "--overwrite" in study.refusal("--per-image", notes)
    assert notes.read_bytes() == b"patient,finding\n"
    study.run("--per-image", notes, "--overwrite")
    assert notes.read_text().startswith("dataset,image,dice")


@pytest.mark.parametrize(
    "options", [("--model", "polyp-fast"), ("--threshold", "50"), ("--foreground", "polypish")]
)
def test_options_that_make_no_sense_are_wrong_usage(study, options):
    assert options[0] in study.add().run(*options, code=2).stderr


def depth_oracle(predicted, truth):
    known = truth > 0
    real = truth[known] / 65535
    fitted = np.polyval(np.polyfit(predicted[known].astype(float), real, 1), predicted[known])
    fitted = np.maximum(fitted, real.mean() / 1000)
    ratio = np.maximum(fitted / real, real / fitted)
    return {f"delta{n}": (ratio < 1.25**n).mean() for n in (1, 2, 3)} | {
        "abs_rel": (abs(fitted - real) / real).mean(),
        "rmse": np.sqrt(((fitted - real) ** 2).mean()),
        "log10": np.log10(ratio).mean(),
    }


def test_depth_is_fitted_per_image_over_known_pixels(study):
    random = np.random.default_rng(1)
    expected = []
    for name, scale, shift in (("a", 0.2, 9000), ("b", 0.7, 15000)):
        truth = random.integers(5000, 50000, (48, 64)).astype(np.uint16)
        noisy = truth + random.normal(0, 5000, truth.shape)
        predicted = (noisy * scale + shift).astype(np.uint16)
        truth[:10] = 0
        study.add(encode(truth), encode(predicted), name=name, part="depth")
        expected.append(depth_oracle(predicted, truth))
    means = study.means()
    assert means["dice"] is None
    for metric in expected[0]:
        assert means["depth"][metric] == pytest.approx(np.mean([e[metric] for e in expected]), 1e-4)


def test_depth_without_a_known_pixel_is_null_and_a_flat_guess_is_scored(study):
    flat = grey_png([[7, 7]], np.uint16)
    study.add(grey_png([[0, 0]], np.uint16), flat, name="unknown", part="depth")
    study.add(grey_png([[100, 300]], np.uint16), flat, name="known", part="depth")
    depth = study.means()["depth"]
    assert depth["abs_rel"] == pytest.approx((1 + 1 / 3) / 2)
    assert depth["nulls"]["abs_rel"] == 1


def test_reversed_depth_is_warned_about(study):
    study.add(grey_png([[10, 20, 30]]), grey_png([[3, 2, 1]]), part="depth")
    assert "reversed" in study.run().stderr


def test_a_model_scores_the_same_as_the_files_that_segment_writes(polypd, rendered, tmp_path):
    options = ("--model", "polyp-fast", "--threshold", 0.4, "--min-area", 30)
    polypd("segment", rendered / "images", "--out", tmp_path, "--include", "depth", *options)
    direct = json.loads(polypd("evaluate", rendered, "--json", *options).stdout)
    saved = json.loads(polypd("evaluate", rendered, "--json", "--predictions", tmp_path).stdout)
    assert direct["model"] == "polyp-fast"
    (means,), (saved_means,) = direct["datasets"], saved["datasets"]
    assert means["images"] == 24 and means["dice"] > 0.3
    for metric in ("delta1", "abs_rel", "rmse"):
        assert means["depth"][metric] == pytest.approx(saved_means["depth"][metric], 1e-4)
    assert means | {"depth": None, "seen": None} == saved_means | {"depth": None}


def test_a_frame_is_turned_upright_before_its_size_is_compared(polypd, tmp_path):
    upright = paint(SHAPE, (200, 90, 80), (150, 60, 50))
    write(tmp_path / "images" / "a.jpg", pictures.oriented(upright, 6))
    write(tmp_path / "masks" / "a.png", MASK)
    polypd("evaluate", tmp_path, "--model", "polyp-fast")

    write(tmp_path / "masks" / "a.png", encode(paint(SHAPE.T)))
    message = polypd("evaluate", tmp_path, "--model", "polyp-fast", code=1).stderr
    assert all(text in message for text in ("a.jpg", "a.png", "64x48", "48x64"))


def test_rows_never_replace_a_mask(study):
    mask = study.add().folder / "set" / "masks" / "a.png"
    assert "named like a picture" in study.refusal("--per-image", mask, "--overwrite")
    assert mask.read_bytes() == MASK


def test_data_sets_of_one_name_go_by_their_paths(polypd, study):
    paths = ["kvasir/test", "other", "clinic/test"]
    for path in paths:
        study.add(dataset=path)
    result = polypd("evaluate", *paths, "--json", cwd=study.folder)
    assert [dataset["name"] for dataset in json.loads(result.stdout)["datasets"]] == paths


def test_a_folder_of_data_sets_is_told_from_one(polypd, study):
    study.add(dataset="all/CVC-300")
    assert "as in all/CVC-300" in polypd("evaluate", "all", cwd=study.folder, code=1).stderr


def test_a_report_has_the_figures_and_needs_nothing_else(study):
    study.add(name="patient-7").add(prediction=encode(paint(np.roll(SHAPE, 5))), name="patient-8")
    path = study.folder / "out" / "report.html"
    means = study.means("--report", path)
    page = Page(path)
    interval = "{:.3f} to {:.3f}".format(*means["dice_interval"])
    assert [f"{means['dice']:.3f}", interval] == page.row("set")[1]
    assert page.row("set")[6][0] == f"{means['hd95']:.1f}"
    assert page.links == [] and "patient" not in page.source


def test_the_worst_frames_are_shown_on_request_and_names_stay_text(study):
    hostile = os.fsdecode(b"<script>'\"&\xff")
    study.add(name="good", dataset=hostile)
    study.add(prediction=encode(paint(SECOND)), name=hostile, dataset=hostile)
    study.run("--report", study.folder / "report.html", "--worst", 1)
    page = Page(study.folder / "report.html")
    assert "<script>'\"&\ufffd" in page.texts and "Dice 0.00" in page.texts
    assert "good" not in page.texts
    (picture,) = page.pictures()
    assert picture.shape == (180, 240, 3)
    assert page.outline("predicted") == pytest.approx(box_of(SECOND, 480 / 64), abs=4)
    assert page.outline("truth") == pytest.approx(box_of(SHAPE, 480 / 64), abs=4)


def box_of(mask, scale):
    rows, columns = np.nonzero(mask)
    return [scale * edge for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


def test_a_report_on_depth_alone_has_no_dice(study):
    study.add(grey_png([[10, 20, 30]]), grey_png([[1, 2, 3]]), part="depth")
    study.run("--report", study.folder / "report.html", "--worst", 1)
    page = Page(study.folder / "report.html")
    assert "AbsRel" in page.texts and "Dice" not in page.texts


def test_a_report_replaces_only_a_report(study):
    study.add().run("--report", study.folder / "report.html")
    study.run("--report", study.folder / "report.html")
    notes = write(study.folder / "notes.html", b"<!doctype html>\n<p>Mine")
    assert "--overwrite" in study.refusal("--report", notes)
    assert notes.read_bytes().endswith(b"Mine")
