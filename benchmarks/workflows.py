"""Whole jobs: the store, a grid search, the command line, an experiment and Scene-15."""

import copy
import subprocess
import sys
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from cyvlfeat.gmm import gmm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC

from subtlevision import LinearSVM, make_method, save
from subtlevision.datasets import load_folders, load_sunrise_sunset, simulate_webcams
from subtlevision.encodings import FisherVector
from subtlevision.encodings.codebooks import fit_pca

from . import peers
from .classical import finishers, fitted, points_of
from .images import as_files, crops, new_folder, scratch
from .timing import Case


def shell(*words):
    subprocess.run([*words, "--cache", new_folder()], check=True, capture_output=True)


def peer_rows(paths):
    encoder = fitted(FisherVector, 256)
    finish = finishers(encoder)["scikit-image"]
    return np.array([finish(points_of(encoder, path)) for path in paths])


def peer_fisher(points, peer="scikit-image"):
    """The function from points to a Fisher vector, after fitting its GMM."""
    mixture = gmm(points, 256, init_mode="kmeans") if peer == "VLFeat" else peers.gmm(points, 256)
    return peers.fishers(*mixture[:3])[peer]


def store(arguments):
    paths = as_files(crops(1000, 96, 96), "small")
    encoder = copy.copy(fitted(FisherVector, 256))
    remembered = []

    def ours(cold):
        return (encoder.set_params(store=new_folder()) if cold else encoder).transform(paths)

    def theirs(cold):
        if cold:
            remembered.append(joblib.Memory(new_folder(), verbose=0).cache(peer_rows))
        return np.concatenate([remembered[-1]([path]) for path in paths])

    for cold, name in ((True, "cold"), (False, "warm")):
        yield Case(
            f"Store, {name}, 1,000 Fisher rows",
            partial(ours, cold),
            {"joblib.Memory, by path": partial(theirs, cold)},
        )


def interfaces(arguments):
    paths = as_files(crops(100, 640, 480), "photo")
    labels = np.arange(100) % 2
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

    yield Case(
        "`subtlevision encode`, 100 of 640x480, with start-up",
        partial(shell, *command),
        {"scikit-image, without": partial(peer_rows, paths)},
        is_command=True,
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


def experiment(arguments):
    script = Path(__file__).parents[1] / "experiments" / "table3.py"
    webcams, _ = simulate_webcams(new_folder(), 8, 16, (640, 480), n_test_cameras=3, hours=())
    data = load_sunrise_sunset(webcams)

    def theirs():
        paths = np.array([frame.path for frame in data.images])
        train = data.is_train
        found = [peers.sift(str(path)) for path in paths]
        sample = peers.draw([found[n] for n in np.flatnonzero(train)], 256_000)
        plain = *fit_pca(sample[1] / 512, 80, False), False
        fisher = peer_fisher(peers.project(sample, *plain))
        X = np.array([fisher(peers.project(image, *plain)) for image in found])
        head = SVC(C=10, kernel="precomputed").fit(X[train] @ X[train].T, data.target[train])
        head.predict(X[~train] @ X[train].T)

    options = "--data", webcams, "--methods", "fv", "--out", new_folder()
    yield Case(
        f"`table3.py --methods fv`, {len(data.images)} of 640x480, with start-up",
        partial(shell, sys.executable, script, *options),
        {"VLFeat, scikit-learn and scikit-image": theirs},
        is_command=True,
    )


def scenes(arguments):
    """The four classical methods. The peers extract descriptors once for all four."""
    if not arguments.scenes:
        return
    data = load_folders(arguments.scenes)
    step = round(1 / arguments.share)
    scores = {}
    paths = np.array([it.path for it in data.images])[::step]
    y = data.target[::step]
    train = data.is_train[::step]

    def ours():
        folder = new_folder()
        scores["ours"] = []
        for name, samples in (("fv", 1000), ("fv-sp", 1000), ("vlad-aug", 1000), ("bovw-aug", 200)):
            model = make_method(name, store=folder, samples_per_word=samples // step)
            model.fit(paths[train], y[train])
            scores["ours"].append(model.score(paths[~train], y[~train]))

    def theirs(peer):
        found = [peers.sift(str(path)) for path in paths]
        sample = peers.draw([found[n] for n in np.flatnonzero(train)], 819_200 // step)
        plain, white = (
            (*fit_pca(sample[1] / 512, size, flag), flag)
            for size, flag in ((80, False), (100, True))
        )
        few = [it[: 256_000 // step] for it in sample]
        fisher = peer_fisher(peers.project(few, *plain), peer)
        words = (
            peers.kmeans(peers.project(few, *white), 256),
            peers.kmeans(peers.project(sample, *white), 4096, 15),
        )
        searches = [peers.searches(it)["faiss"] for it in words]
        rows = []
        for image in found:
            points = peers.project(image, *plain)
            whitened = peers.project(image, *white)
            whole = fisher(points)
            bands = (3 * image[0][:, 1]).astype(int)
            pyramid = (
                np.concatenate([whole, *(fisher(points[bands == band]) for band in range(3))]) / 2
            )
            quantised = [
                finish(whitened, it, search(whitened))
                for finish, it, search in zip((peers.vlad, peers.histogram), words, searches)
            ]
            rows.append((whole, pyramid, *quantised))
        scores[peer] = [
            LinearSVM().fit(X[train], y[train]).score(X[~train], y[~train])
            for X in map(np.array, zip(*rows))
        ]

    yield Case(
        f"`fv`, `fv-sp`, `vlad-aug` and `bovw-aug` on {len(paths):,} of Scene-15, cold",
        ours,
        {f"{peer} and faiss": partial(theirs, peer) for peer in ("VLFeat", "scikit-image")},
        note=lambda: "; ".join(
            f"{who}: " + ", ".join(f"{it:.1%}" for it in own) for who, own in scores.items()
        ),
    )
