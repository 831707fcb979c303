"""Whether a 12-pixel spot is found in generated photographs of 24 megapixels.

`python -m benchmarks.spot [--train 24] [--test 16]`
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from subtlevision import Frame, explain
from subtlevision.deepnets import PatchClassifier

WIDTH = 6000
HEIGHT = 4000
DIAMETER = 12
DARKNESS = 0.4  # The spot has this share of its ground's brightness.
GRAINS = {1000: 25, 100: 10, 10: 6, 2: 4}  # pixels across, to grey levels
NEAR = 30  # pixels


def photograph(path, number):
    """Write a mottled surface. Odd numbers get a dark spot, whose (x, y) is returned."""
    rng = np.random.default_rng(number)
    surface = np.full((HEIGHT, WIDTH), 150, np.float32)
    for grain, strength in GRAINS.items():
        coarse = strength * rng.standard_normal((HEIGHT // grain, WIDTH // grain), np.float32)
        surface += cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    x, y = rng.integers(DIAMETER, (WIDTH - DIAMETER, HEIGHT - DIAMETER)).tolist()
    if number % 2:
        cv2.circle(surface, (x, y), DIAMETER // 2, DARKNESS * float(surface[y, x]), cv2.FILLED)
    cv2.imwrite(str(path), surface.clip(0, 255).astype(np.uint8))
    return x, y


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spot", description=__doc__)
    parser.add_argument("--train", type=int, default=24)
    parser.add_argument("--test", type=int, default=16)
    parser.add_argument("--store", help="by default an empty one")
    arguments = parser.parse_args()
    numbers = np.arange(arguments.train + arguments.test)
    labels = numbers % 2
    train, test = np.split(numbers, [arguments.train])
    with tempfile.TemporaryDirectory() as folder:
        frames = np.array([Frame(Path(folder, f"{n}.jpg"), group=n) for n in numbers])
        places = [photograph(frame.path, frame.group) for frame in frames]
        start = time.process_time()
        model = PatchClassifier(store=arguments.store or folder).fit(frames[train], labels[train])
        right = (model.predict(frames[test]) == labels[test]).sum()
        seconds = time.process_time() - start
        print(f"Size {model.size_}: {right} of {len(test)} right, in {seconds:.0f} CPU seconds.")
        spotted = test[labels[test] == 1]
        found = 0
        for number in spotted:
            (evidence,) = explain(model, [frames[number]], 1)
            y, x = np.unravel_index(evidence.argmax(), evidence.shape)
            found += np.hypot(*np.subtract((x, y), places[number])) <= NEAR
        print(f"The map peaks within {NEAR} pixels of {found} of {len(spotted)} spots.")


if __name__ == "__main__":
    main()
