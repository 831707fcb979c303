"""The networks on a CUDA device. Weights are random, since they do not change the time."""

import warnings
from functools import partial

import numpy as np

from subtlevision import Frame, make_method
from subtlevision.deepnets import DeepFeatures

from . import loops
from .images import as_files, crops
from .timing import Case


def gpu(arguments):
    if loops.DEVICE != "cuda":
        return
    warnings.filterwarnings("ignore", ".*random weights")
    paths = as_files(crops(2048, 640, 480), "photo")
    for name, layer in (("vgg16", "pool4"), ("resnext50", "embedding")):
        ours = DeepFeatures(name, layer, weights="random").fit().transform
        plain = partial(loops.features, loops.network(name, layer, pretrained=False))
        for images in (paths[:100], paths * 4):
            ours(images[:100]), plain(images[:100])
            title = f"`DeepFeatures`, {name} {layer}, {len(images):,} images"
            yield Case(title, partial(ours, images), {"plain loop": partial(plain, images)})
    frames = [Frame(path, pair_id=n // 2) for n, path in enumerate(paths)]
    vgg = loops.network("vgg16", "fc6", pretrained=False)
    yield _training(
        "sosnet", frames, np.arange(2048) % 2, 10, lambda X, _, *more: loops.sosnet(vgg, X, *more)
    )
    resnext = loops.network("resnext50", "embedding", pretrained=False)
    labels = np.random.default_rng(0).integers(2, size=(1024, 204))
    plain = partial(loops.csn, resnext)
    yield _training("csn", paths[:1024], labels, 6, plain, attributes=loops.ATTRIBUTES)


def _training(name, X, y, epochs, plain, **params):
    def ours(X, y, epochs):
        make_method(name, profile="paper", weights="random", epochs=epochs, **params).fit(X, y)

    fits = {
        "ours": ours,
        "plain loop": plain,
        "with bfloat16 and channels-last": lambda *given: plain(*given, True),
    }
    for fit in fits.values():  # The first call loads kernels and builds the network.
        fit(X[:64], y[:64], 1)
    calls = {who: partial(fit, X, y, epochs) for who, fit in fits.items()}
    return Case(f"`{name}`, `paper`, {len(X):,} images, {epochs} epochs", calls.pop("ours"), calls)
