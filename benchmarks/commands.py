"""What has no peer, at two sizes and on every core, to show how its time grows."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from subtlevision import Dataset, compare, explain, make_method, save, train
from subtlevision.datasets import load_temperature, simulate_webcams
from subtlevision.lookalikes import find_look_alikes

from .images import as_files, crops, new_folder, scratch
from .timing import Case, every_core

SIZES = (10, 100)  # images
DAYS = (30, 300)


def command(*words):
    words = [sys.executable, "-m", "subtlevision", *words]
    subprocess.run(words, check=True, capture_output=True)


def commands(arguments):
    with every_core():
        yield from _prediction()
        yield from _temperature()
        yield from _evaluation()


def _prediction():
    paths = as_files(crops(max(SIZES), 640, 480), "photo")
    data = Dataset(paths[:20], np.arange(20) % 2)
    for name in ("fv", "vlad-aug", "bovw-aug", "best-classifier"):
        model = train(data, name, score=False)
        file = Path(scratch.name, f"{name}.model")
        save(model, file)
        for count in (1, max(SIZES)):
            predict = partial(command, "predict", file, *paths[:count])
            yield Case(f"`predict` command, `{name}`, {count} of 640x480", predict, is_command=True)
        if name in ("fv", "best-classifier"):
            yield Case(f"`explain`, `{name}`, 10 of 640x480", partial(explain, model, paths[:10]))


def _temperature():
    for days in DAYS:
        data = load_temperature(*simulate_webcams(new_folder(), 1, days, (256, 192), hours=(11,)))
        for name in ("local-regression", "global-ridge", "best-temperature"):
            model = make_method(name, "regress")
            model.fit(data.images[:20], data.target[:20])
            fit = partial(model.fit, data.images, data.target)
            yield Case(f"`{name}`, a fit on {len(data)} frames", fit)


def _evaluation():
    for count in (10 * size for size in SIZES):
        rng = np.random.default_rng(0)
        images = list(rng.integers(256, size=(count, 96, 96, 3), dtype=np.uint8))
        search = partial(find_look_alikes, images)
        yield Case(f"Look-alike search, {count:,} of 96x96", search)
        result = compare(["chance", "pixels"], images, np.arange(count) % 4)
        write = partial(result.write, new_folder())
        yield Case(f"The report's folder, {count:,} images", write, is_repeated=True)
