"""Fitting codebooks and the linear heads: one thread."""

import warnings
from functools import partial
from operator import attrgetter

import numpy as np
from cyvlfeat.gmm import gmm
from libsvm.svmutil import svm_train
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.svm import SVC, LinearSVC, NuSVR

from subtlevision import LinearNuSVR, LinearSVM
from subtlevision.encodings import VLAD, FisherVector
from subtlevision.encodings._kernels.mixture import Mixture
from subtlevision.encodings._kernels.products import as_rows

from . import peers
from .classical import fitted, points_of
from .images import crops
from .timing import Case


def sample(kind, count):
    """Training points, and 20,000 held out."""
    points = np.concatenate(
        [points_of(fitted(kind, 256), image) for image in crops(8, 640, 480, 1)]
    )
    points = np.random.default_rng(0).permutation(points)
    return points[:count], points[-20_000:]


def on_points(kind, n_words, points):
    return kind(n_words, "precomputed", None, whiten=False, augment_xy=False).fit([points])


def judged(name, fits, quality, label):
    """A case whose note gives the quality of what each contender fitted."""
    results = {}
    calls = {who: lambda who=who: results.update({who: fits[who]()}) for who in fits}
    return Case(
        name,
        calls.pop("ours"),
        calls,
        note=lambda: (
            f"{label}: " + ", ".join(f"{who} {quality(it):.4g}" for who, it in results.items())
        ),
    )


def codebooks(arguments):
    points, held_out = sample(FisherVector, 50_000)

    def likelihood(model):
        mixture = Mixture(*model)
        regions = np.zeros(len(held_out), int)
        return mixture.add(as_rows(held_out), regions, mixture.zeros(1)) / len(held_out)

    fits = {
        "ours": lambda: attrgetter("means_", "variances_", "weights_")(
            on_points(FisherVector, 256, points)
        ),
        "VLFeat": lambda: gmm(points, 256, init_mode="kmeans")[:3],
        "scikit-learn": partial(peers.gmm, points, 256),
    }
    yield judged("GMM, 256 words, 50,000 points", fits, likelihood, "held-out log-likelihood")
    points, held_out = sample(VLAD, 200_000)
    for words, count in ((256, 200_000), (4096, 100_000)):
        fits = {
            "ours": lambda k=words, n=count: on_points(VLAD, k, points[:n]).words_,
            "faiss": partial(peers.kmeans, points[:count], words),
        }
        name = f"k-means, {words} words, {count:,} points"
        yield judged(
            name,
            fits,
            lambda it: np.mean(pairwise_distances_argmin_min(held_out, it)[1] ** 2),
            "held-out error",
        )


def heads(arguments):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X = rng.random((200, 100_352), np.float32)
    y = 10 * X[:, :50].mean(axis=1) + rng.normal(size=200)
    LinearSVM().fit(X[:9], y[:9] > np.median(y[:9]))
    others = {
        "libsvm-official": partial(svm_train, y, X, "-s 4 -t 0 -c 100 -n 0.5 -q"),
        "scikit-learn": partial(NuSVR(kernel="linear", C=100).fit, X, y),
    }
    ours = partial(LinearNuSVR(unit_free=False).fit, X, y)
    yield Case("`LinearNuSVR`, 200 x 100,352", ours, others, floor=lambda: X @ X.T)
    yield svm_case(n=600, d=40_960, classes=15)
    yield svm_case(n=20_000, d=128, classes=2)


def svm_case(n, d, classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=n)
    centres = 0.1 * rng.normal(size=(classes, d))
    rows = (rng.normal(size=(n, d)) + centres[labels]).astype(np.float32) / d**0.5
    others = {"LinearSVC": partial(LinearSVC(C=10, loss="hinge").fit, rows, labels)}
    floor = None
    if n < d:
        on_gram = SVC(C=10, kernel="precomputed")
        others["SVC on a Gram matrix"] = lambda: on_gram.fit(rows @ rows.T, labels)
        floor = partial(np.matmul, rows, rows.T)
    others["ours with calibration"] = partial(LinearSVM().fit, rows, labels)
    ours = partial(LinearSVM(class_weight=None, calibrate=False).fit, rows, labels)
    return Case(f"`LinearSVM`, {n:,} x {d:,}, {classes} classes", ours, others, floor)
