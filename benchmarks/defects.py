"""The patch classifier beside what its users would otherwise write, on a table with a split.

`python -m benchmarks.defects LABELS.csv [--seeds 3] [--per-class 20]`

The table has `image`, `label` and `split`, and may have `group` and a `box` of
"left top right bottom" about each defect. Boxes score the maps and nothing else.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from torch import nn

from subtlevision import compare, explain, make_method
from subtlevision.datasets import load_data
from subtlevision.deepnets.backbones.architectures import TIMM_NAMES
from subtlevision.deepnets.device import choose_runtime
from subtlevision.tasks.classification import calibration_error

OURS = "best-classifier"
SIDE = 224
BATCH = 32
NEAR = 15  # pixels from a box
RUNTIME = choose_runtime()  # The peers get the same device and precision as we do.


def read(frames):
    """Squashed and normalised, as timm's examples do it."""
    squashed = [Image.open(frame.path).convert("RGB").resize((SIDE, SIDE)) for frame in frames]
    pixels = torch.from_numpy(np.stack(squashed)) / 255
    mean = torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN)
    deviation = torch.tensor(timm.data.IMAGENET_DEFAULT_STD)
    return ((pixels - mean) / deviation).permute(0, 3, 1, 2)


def pretrained(name, **options):
    model = timm.create_model(TIMM_NAMES[name], pretrained=True, **options)
    return model.to(RUNTIME.device, memory_format=torch.channels_last)


@torch.no_grad()
def outputs(model, frames):
    model.eval()
    batches = [frames[start : start + BATCH] for start in range(0, len(frames), BATCH)]
    with RUNTIME.autocast():
        rows = [model(read(batch).to(RUNTIME.device)).float().cpu() for batch in batches]
    return torch.cat(rows).numpy()


def dinov2_rows(frames):
    return outputs(pretrained("dinov2-small", num_classes=0, img_size=SIDE), frames)


class FineTunedResNet(ClassifierMixin, BaseEstimator):
    """Every layer of ResNet-18, with flips, balanced classes and a one-cycle rate."""

    def __init__(self, epochs=12, random_state=0):
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, X, y):
        torch.manual_seed(self.random_state)
        self.classes_, labels = np.unique(y, return_inverse=True)
        pixels = read(X).to(RUNTIME.device)
        labels = torch.from_numpy(labels).to(RUNTIME.device)
        self.model_ = pretrained("resnet18", num_classes=len(self.classes_)).train()
        optimizer = torch.optim.AdamW(self.model_.parameters(), fused=True)
        steps = self.epochs * -(-len(labels) // BATCH)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps)
        loss = nn.CrossEntropyLoss(1 / labels.bincount())
        for _ in range(self.epochs):
            for rows in torch.randperm(len(labels)).split(BATCH):
                batch = pixels[rows]
                for axis in (2, 3):
                    is_flipped = torch.rand(len(rows)) < 0.5
                    batch[is_flipped] = batch[is_flipped].flip(axis)
                with RUNTIME.autocast():
                    logits = self.model_(batch)
                optimizer.zero_grad()
                loss(logits.float(), labels[rows]).backward()
                optimizer.step()
                schedule.step()
        return self

    def predict_proba(self, X):
        return torch.from_numpy(outputs(self.model_, X)).softmax(1).numpy()

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


CONTENDERS = {
    OURS: OURS,
    "timm": make_pipeline(
        FunctionTransformer(dinov2_rows),
        StandardScaler(),
        LogisticRegression(class_weight="balanced", max_iter=1000),
    ),
    "fine-tuned": FineTunedResNet(),
}


def with_few_for_training(data, count):
    """The same test side, and at most `count` training images of each class."""
    order = np.random.default_rng(0).permutation(len(data))
    training = order[data.is_train[order]]
    is_kept = ~data.is_train
    for label in np.unique(data.target):
        is_kept[training[data.target[training] == label][:count]] = True
    return data.take(is_kept)


def peaks_near_boxes(path, data, store):
    """The share of boxed test images whose map for their true class peaks near the box."""
    table = pd.read_csv(path, dtype=str)
    if "box" not in table:
        return None
    training = data.take(data.is_train)
    frames = training.images
    if data.groups is not None:
        frames = [frame.with_(group=group) for frame, group in zip(frames, training.groups)]
    model = make_method(OURS, store=store).fit(frames, training.target)
    hits = []
    for row in table[(table.split == "test") & table.box.notna()].itertuples():
        (evidence,) = explain(model, [path.parent / row.image], row.label)
        y, x = np.unravel_index(evidence.argmax(), evidence.shape)
        left, top, right, bottom = map(int, row.box.split())
        distance = np.hypot(max(left - x, 0, x - right), max(top - y, 0, y - bottom))
        hits.append(distance <= NEAR)
    return np.mean(hits)


def row_for(name, data, store, seeds):
    start = time.process_time()
    contender = {name: CONTENDERS.get(name, name)}
    result = compare(contender, data, store=store, seeds=seeds)
    seconds = time.process_time() - start
    value, low, high = result.score(name)
    answers = result.predictions
    is_right = (answers.prediction == answers.truth).to_numpy()
    error = calibration_error(answers.confidence.to_numpy(), is_right)
    return f"| {name} | {value:.1f} [{low:.1f}, {high:.1f}] | {error:.3f} | {seconds:.0f} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.defects", description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--methods", default=",".join(CONTENDERS), help="these, or any of ours")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--per-class", type=int, help="train on so many images of each class")
    parser.add_argument("--store", help="by default an empty one, so that times are cold")
    arguments = parser.parse_args()
    data = load_data(arguments.table)
    if data.is_train is None:
        parser.error(f"{arguments.table} has no split column")
    if arguments.per_class:
        data = with_few_for_training(data, arguments.per_class)
    methods = arguments.methods.split(",")
    print("| Method | Mean class accuracy | Calibration error | CPU seconds |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as empty:
        store = arguments.store or empty
        for name in methods:
            print(row_for(name, data, store, arguments.seeds), flush=True)
        share = peaks_near_boxes(arguments.table, data, store) if OURS in methods else None
    if share is not None:
        print(f"\nOur map's peak is within {NEAR} pixels of the box in {share:.0%} of the images.")


if __name__ == "__main__":
    main()
