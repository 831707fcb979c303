"""Whole jobs: the store, a grid search, the command line, an experiment and Scene-15."""

import copy
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from cyvlfeat.gmm import gmm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from subtlevision import LinearSVM, make_method, save
from subtlevision.datasets import load_folders
from subtlevision.encodings import FisherVector
from subtlevision.encodings.projection import fit_pca

from . import peers
from .classical import finishers, fitted, points_of
from .images import as_files, crops, scratch
from .timing import Case


def new_folder():
    return tempfile.mkdtemp(dir=scratch.name)


def peer_rows(paths):
    encoder = fitted(FisherVector, 256)
    finish = finishers(encoder)["scikit-image"]
    return np.array([finish(points_of(encoder, path)) for path in paths])


def store(arguments):
    paths, encoder = as_files(crops(1000, 96, 96), "small"), copy.copy(fitted(FisherVector, 256))
    remembered = []

    def ours(cold):
        return (encoder.set_params(store=new_folder()) if cold else encoder).transform(paths)

    def theirs(cold):
        remembered.extend([joblib.Memory(new_folder(), verbose=0).cache(peer_rows)] * cold)
        return np.concatenate([remembered[-1]([path]) for path in paths])

    for cold, name in ((True, "cold"), (False, "warm")):
        yield Case(
            f"Store, {name}, 1,000 Fisher rows",
            partial(ours, cold),
            {"joblib.Memory, by path": partial(theirs, cold)},
        )


def interfaces(arguments):
    paths, labels = as_files(crops(100, 640, 480), "photo"), np.arange(100) % 2
    model = Path(scratch.name, "model")
    save(fitted(FisherVector, 256), model)
    command = [
        sys.executable,
        "-m",
        "subtlevision",
        "encode",
        *paths,
        "--model",
        model,
        "--out",
        f"{model}.npy",
    ]

    def shell(*words):
        subprocess.run([*words, "--cache", new_folder()], check=True, capture_output=True)

    yield Case(
        "`subtlevision encode`, 100 of 640x480, with start-up",
        partial(shell, *command),
        {"scikit-image, without": partial(peer_rows, paths)},
    )
    small = as_files(crops(60, 320, 240), "medium")

    def search(encoder, head):
        GridSearchCV(
            Pipeline([("encode", encoder), ("svm", head)]), {"svm__C": [1, 10, 100]}, cv=2
        ).fit(small, labels[:60])

    yield Case(
        "Grid over three C, 60 of 320x240",
        lambda: search(FisherVector(store=new_folder(), samples_per_word=50), LinearSVM()),
        {
            "scikit-image, with its GMM given": partial(
                search, FunctionTransformer(peer_rows), LinearSVC()
            )
        },
    )
    script = Path(__file__).parents[1] / "experiments" / "table3.py"
    yield Case(
        "`table3.py --methods fv`, simulated",
        partial(shell, sys.executable, script, "--methods", "fv", "--out", new_folder()),
    )


def scenes(arguments):
    """The four classical methods. The peers extract descriptors once for all four."""
    if not arguments.scenes:
        return
    data, step, scores = load_folders(arguments.scenes), round(1 / arguments.share), {}
    paths, y, train = (
        np.array([it.path for it in data.images])[::step],
        data.target[::step],
        data.is_train[::step],
    )

    def ours():
        folder = new_folder()
        for name, samples in (("fv", 1000), ("fv-sp", 1000), ("vlad-aug", 1000), ("bovw-aug", 200)):
            model = make_method(name, store=folder, samples_per_word=samples // step)
            scores[name] = model.fit(paths[train], y[train]).score(paths[~train], y[~train])

    def theirs():
        rng, found = np.random.default_rng(0), [peers.sift(str(path)) for path in paths]
        share = 819_200 // step // train.sum()
        drawn = [
            [it[rows] for it in found[n]]
            for n in np.flatnonzero(train)
            for rows in [rng.integers(len(found[n][0]), size=share)]
        ]
        order = rng.permutation(share * train.sum())
        sample = [np.concatenate(it)[order] for it in zip(*drawn)]
        plain, white = (
            (*fit_pca(sample[1] / 512, size, flag), flag)
            for size, flag in ((80, False), (100, True))
        )
        few = [it[: 256_000 // step] for it in sample]
        fisher = peers.fishers(*gmm(peers.project(few, *plain), 256, init_mode="kmeans")[:3])[
            "VLFeat"
        ]
        words = (
            peers.kmeans(peers.project(few, *white), 256, 25),
            peers.kmeans(peers.project(sample, *white), 4096, 15),
        )
        searches, rows = [peers.searches(it)["faiss"] for it in words], []
        for image in found:
            points, whitened = peers.project(image, *plain), peers.project(image, *white)
            whole, bands = fisher(points), (3 * image[0][:, 1]).astype(int)
            pyramid = (
                np.concatenate([whole, *(fisher(points[bands == band]) for band in range(3))]) / 2
            )
            quantised = [
                finish(whitened, it, search(whitened))
                for finish, it, search in zip((peers.vlad, peers.histogram), words, searches)
            ]
            rows.append((whole, pyramid, *quantised))
        for name, X in zip(list(scores), map(np.array, zip(*rows))):
            scores[f"their {name}"] = (
                LinearSVM().fit(X[train], y[train]).score(X[~train], y[~train])
            )

    yield Case(
        f"Four methods on {len(paths)} of Scene-15, cold",
        ours,
        {"VLFeat and faiss": theirs},
        note=lambda: ", ".join(f"{name} {100 * score:.1f}%" for name, score in scores.items()),
    )
