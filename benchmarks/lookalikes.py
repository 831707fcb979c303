"""What the look-alike search finds, what that does to scores, and what it costs."""

import argparse
import io
import resource
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance
from sklearn.datasets import load_sample_image
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict

from subtlevision import make_method
from subtlevision.encodings import FisherVector
from subtlevision.folds import held_out_folds
from subtlevision.lookalikes import find_look_alikes

FOLDS = 5
PHOTOGRAPHS = 200  # that are changed; the codebook is fitted on as many others
TOSSES = 20

rng = np.random.default_rng(0)


def cropped(image, low, high):
    """A window whose sides are from `low` to `high` of the image's."""
    size = rng.uniform(low, high, 2) * image.size
    corner = rng.uniform(0, image.size - size)
    return image.resize(image.size, box=(*corner, *(corner + size)))


CHANGES = {
    "mirror": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "quarter turn": lambda image: image.rotate(90 * rng.integers(1, 4), expand=True),
    "turn": lambda image: image.rotate(rng.uniform(-45, 45), Image.Resampling.BILINEAR),
    "crop": lambda image: cropped(image, 0.7, 0.95),
    "small crop": lambda image: cropped(image, 0.5, 0.6),
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(rng.choice([0.4, 1.8])),
    "all four": lambda image: changed(image, "mirror", "turn", "crop", "brightness"),
}


def changed(image, *names):
    for name in names:
        image = CHANGES[name](image)
    return image


def compressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return Image.open(file).convert("RGB")


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.suffix in (".jpg", ".png"))


def score(model, X, y, blocks, seed):
    folds = held_out_folds(blocks, FOLDS, y, seed=seed)
    return 100 * balanced_accuracy_score(y, cross_val_predict(model, X, y, cv=folds))


def sets(arguments):
    """Count the sets among a folder's images."""
    found = find_look_alikes(files_in(arguments.folder), arguments.store)
    sizes = np.bincount(found.sets)
    print(
        f"{sizes.sum():,} images, {len(sizes):,} sets, {(sizes == 1).sum():,} single, the largest "
        f"{sizes.max()}; {sizes.sum() - found.copies.max() - 1} copies; {found.reasons}"
    )


def groups(arguments):
    """Score methods on folds of single images, of look-alikes and of a table's true groups."""
    table = pd.read_csv(arguments.table)
    images = [str(Path(arguments.table).parent / name) for name in table["image"]]
    labels = table["label"].to_numpy(str)
    blockings = {
        "single images": np.arange(len(table)),
        "look-alikes": find_look_alikes(images, arguments.store).sets_for(labels),
        "true groups": table["group"].to_numpy(str),
    }
    for name in arguments.methods:
        model = make_method(name, "classify", arguments.store)
        for kind, blocks in blockings.items():
            scores = [score(model, images, labels, blocks, seed) for seed in range(arguments.seeds)]
            print(f"{name}, {kind}: {np.mean(scores):.1f} {np.round(scores, 1)}", flush=True)


def changes(arguments):
    """Score coin-toss labels on a folder's photographs, each with one changed copy."""
    paths = rng.permutation(np.array(files_in(arguments.folder)))[: 2 * PHOTOGRAPHS]
    encoder = FisherVector(n_words=32, store=arguments.store).fit(list(paths[PHOTOGRAPHS:]))
    originals = [Image.open(path).convert("RGB") for path in paths[:PHOTOGRAPHS]]
    print("| Change | Found | Single images | Look-alikes |\n|---|--:|--:|--:|")
    for name in CHANGES:
        images = originals + [compressed(changed(image, name)) for image in originals]
        blocks = find_look_alikes(images, arguments.store).sets
        features = encoder.transform(images)
        features = features @ np.linalg.qr(features.T)[0]  # The same products, in fewer columns.
        tosses = np.tile(rng.integers(0, 2, (TOSSES, PHOTOGRAPHS)), 2)
        leaky, honest = (
            np.mean([score(RidgeClassifier(0.01), features, y, each, seed=0) for y in tosses])
            for each in (np.arange(len(images)), blocks)
        )
        found = np.equal(*blocks.reshape(2, -1)).mean()
        print(f"| {name} | {found:.1%} | {leaky:.1f} | {honest:.1f} |", flush=True)


def scale(arguments):
    """Time the search on noisy shots of one view, of which one in a hundred has a mirror."""
    photograph = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
    view = cv2.resize(photograph, (arguments.side, arguments.side), interpolation=cv2.INTER_AREA)
    for count in arguments.counts:
        shots = [cv2.convertScaleAbs(view + rng.normal(0, 3, view.shape)) for _ in range(count)]
        shots[1::100] = [shot[:, ::-1] for shot in shots[:-1:100]]
        wall = time.perf_counter()
        processor = time.process_time()
        blocks = find_look_alikes(shots).sets
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(
            f"{count:,} images: {time.perf_counter() - wall:.1f} s, "
            f"{time.process_time() - processor:.1f} s of CPU, {peak:.0f} MB in all; "
            f"{np.mean(blocks[1::100] == blocks[:-1:100]):.1%} of the mirrors found, "
            f"{blocks.max() + 1:,} sets",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lookalikes", description=__doc__)
    parser.add_argument("--store", help="a feature store (default: a temporary one)")
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for command in (sets, groups, changes, scale):
        parsers[command] = commands.add_parser(command.__name__, help=command.__doc__)
        parsers[command].set_defaults(run=command)
    parsers[sets].add_argument("folder")
    parsers[changes].add_argument("folder")
    parsers[groups].add_argument("table", help="a CSV file with image, label and group")
    parsers[groups].add_argument("methods", nargs="+")
    parsers[groups].add_argument("--seeds", type=int, default=3)
    parsers[scale].add_argument("counts", nargs="+", type=int)
    parsers[scale].add_argument("--side", type=int, default=64)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.store = arguments.store or folder
        arguments.run(arguments)


if __name__ == "__main__":
    main()
