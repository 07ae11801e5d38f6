"""How a model fares on what test sets lack: mucosa without a polyp, and captures of a whole screen.

    python -m bench.robustness DATASET... --model polyp-fast

It makes such frames out of data sets with images/ and masks/, and scores them with
`polypd evaluate` at its default settings. The same seed makes the same frames.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from bench.setting import run_json

ZOOMS = (2, 3, 4)
ATTEMPTS = 100  # at placing a crop; a frame with a large polyp has no room for one
CLEARANCE = 0.02  # from the polyp, as a share of the frame's longer side
LIT, LIT_SHARE = 24, 0.99  # nearly all of a crop is brighter than a border
SCREEN = (1920, 1080)
PANEL = 420  # the least width that is left for the text
LINES = (
    "ID: 0000000",
    "Name:",
    "Sex: -  Age: --",
    "01/01/2000",
    "12:00:00",
    "",
    "CVP: 1",
    "D.F: 2",
    "Eh: A5  Cm: 1",
    "",
    "Physician:",
    "Comment:",
)


@dataclass(frozen=True)
class Pair:
    image: Image.Image
    mask: Image.Image  # 0 or 255


def read_pairs(dataset: Path, every: int) -> Iterator[tuple[Path, Path, Pair]]:
    masks = {path.stem: path for path in (dataset / "masks").iterdir()}
    for path in sorted((dataset / "images").glob("[!.]*"))[::every]:
        image, mask = (ImageOps.exif_transpose(Image.open(at)) for at in (path, masks[path.stem]))
        levels = np.asarray(mask.convert("RGB")).max(axis=2)
        polyp = Image.fromarray((levels > levels.max() / 2).astype(np.uint8) * 255)
        yield path, masks[path.stem], Pair(image.convert("RGB"), polyp)


def healthy_crop(pair: Pair, zoom: int, chance: random.Random) -> Pair | None:
    """A part of the lit field, `zoom` times smaller each way, that keeps clear of the polyp."""
    lit = np.asarray(pair.image).max(axis=2) > LIT
    polyp = np.asarray(pair.mask)
    rows, columns = (np.flatnonzero(lit.mean(axis=axis) > 0.2).tolist() for axis in (1, 0))
    if not rows or not columns:
        return None
    width, height = (columns[-1] + 1 - columns[0]) // zoom, (rows[-1] + 1 - rows[0]) // zoom
    gap = round(CLEARANCE * max(pair.image.size))
    for _ in range(ATTEMPTS):
        x = chance.randint(columns[0], columns[-1] + 1 - width)
        y = chance.randint(rows[0], rows[-1] + 1 - height)
        near = polyp[max(y - gap, 0) : y + height + gap, max(x - gap, 0) : x + width + gap]
        if not near.any() and lit[y : y + height, x : x + width].mean() >= LIT_SHARE:
            box = (x, y, x + width, y + height)
            return Pair(pair.image.crop(box), pair.mask.crop(box))
    return None


def on_screen(pair: Pair, chance: random.Random) -> Pair:
    """The frame at 70 to 100% of the screen's height, with a panel of text on one side."""
    room = (SCREEN[0] - PANEL, round(SCREEN[1] * chance.uniform(0.7, 1)))
    image = ImageOps.contain(pair.image, room, Image.Resampling.BICUBIC)
    mask = pair.mask.resize(image.size, Image.Resampling.BILINEAR)
    text_first = chance.random() < 0.75
    x = chance.randint(0, room[0] - image.width) + (PANEL if text_first else 0)
    y = chance.randint(0, SCREEN[1] - image.height)

    screen = Pair(Image.new("RGB", SCREEN), Image.new("L", SCREEN))
    screen.image.paste(image, (x, y))
    screen.mask.paste(mask.point(lambda level: 255 * (level > 127)), (x, y))
    ImageDraw.Draw(screen.image).multiline_text(
        (40 if text_first else room[0] + 40, chance.randint(20, 200)),
        "\n".join(LINES),
        font=ImageFont.load_default(chance.randint(28, 44)),
        spacing=20,
    )
    return screen


def make_sets(dataset: Path, out: Path, every: int, seed: int) -> None:
    """Leaves "plain", "screen", and a data set for each zoom that any frame has room for."""

    def place(name: str, part: str, file: str) -> Path:
        (out / name / part).mkdir(parents=True, exist_ok=True)
        return out / name / part / file

    for image, mask, pair in read_pairs(dataset, every):
        place("plain", "images", image.name).symlink_to(image.resolve())
        place("plain", "masks", mask.name).symlink_to(mask.resolve())
        chance = random.Random(f"{seed} {image.stem}")
        made = {"screen": on_screen(pair, chance)}
        made |= {str(zoom): crop for zoom in ZOOMS if (crop := healthy_crop(pair, zoom, chance))}
        for name, frame in made.items():
            kind = "jpg" if name == "screen" else "bmp"
            frame.image.save(place(name, "images", f"{image.stem}.{kind}"), quality=90)
            frame.mask.save(place(name, "masks", f"{image.stem}.png"), compress_level=1)


def measure(dataset: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        make_sets(dataset, Path(scratch), arguments.every, arguments.seed)
        model = ("--model", arguments.model) if arguments.model else ()
        report = run_json(arguments.program, "evaluate", *Path(scratch).iterdir(), *model, "--json")
    sets = {scores["name"]: scores for scores in report["datasets"]}
    # Against an empty truth, Dice is 1 for an empty mask and 0 for any other.
    crops = [sets.get(str(zoom), {"images": 0, "dice": 0}) for zoom in ZOOMS]
    return {
        "name": dataset.resolve().name,
        "frames": sets["plain"]["images"],
        "dice": sets["plain"]["dice"],
        "dice_lost_on_screen": sets["plain"]["dice"] - sets["screen"]["dice"],
        "crops": [each["images"] for each in crops],
        "empty": [round(each["dice"] * each["images"]) for each in crops],
    }


def sum_up(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Dice is averaged over the data sets, as `evaluate` does, and the crops are pooled."""
    means = {key: mean(row[key] for row in rows) for key in ("dice", "dice_lost_on_screen")}
    sums = {key: np.sum([row[key] for row in rows], axis=0).tolist() for key in ("crops", "empty")}
    return {"name": "All", "frames": sum(row["frames"] for row in rows)} | means | sums


def markdown(rows: list[dict[str, Any]]) -> str:
    def share(empty: int, crops: int) -> str:
        return f"{empty / crops:.1%} of {crops}" if crops else "no crop"

    titles = ["Data set", "Frames", "Dice", "Lost on a screen"]
    titles += [*(f"Empty at zoom {zoom}" for zoom in ZOOMS), "Empty at all zooms"]
    lines = [titles, ["---"] * len(titles)]
    for row in rows:
        dice = [f"{row[key]:.4f}" for key in ("dice", "dice_lost_on_screen")]
        pooled = share(sum(row["empty"]), sum(row["crops"]))
        shares = map(share, row["empty"], row["crops"])
        lines.append([row["name"], str(row["frames"]), *dice, *shares, pooled])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET")
    parser.add_argument("--program", default="build/polypd")
    parser.add_argument("--model", help="a name or a file; without it, the default model")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth frame")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()

    rows = [measure(dataset, arguments) for dataset in arguments.datasets]
    total = sum_up(rows)
    document = {"zooms": ZOOMS, "datasets": rows, "all": total}
    print(json.dumps(document) if arguments.json else markdown([*rows, total]))


if __name__ == "__main__":
    main()
