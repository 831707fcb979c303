"""The networks beside the fastest runtimes and plain torch loops, on every core."""

from functools import partial

import numpy as np
import torch
from sklearn.metrics.pairwise import paired_cosine_distances

from subtlevision.datasets import load_sunrise_sunset, simulate_webcams
from subtlevision.deepnets import ConceptSharingNetwork, DeepFeatures, SoSNetClassifier
from subtlevision.deepnets.device import choose_runtime

from . import loops
from .images import as_files, crops, scratch
from .timing import Case, every_core

FROZEN = (  # backbone, layer, side
    ("dinov2-small", "embedding", 224),
    ("dinov2-small", "embedding", 322),
    ("vgg16", "pool4", 224),
    ("resnext50", "embedding", 224),
)
IMAGES = 32
HAS_BFLOAT16 = choose_runtime("cpu").dtype == torch.bfloat16
PRECISIONS = ("bfloat16", "float32") if HAS_BFLOAT16 else ("float32",)


def networks(arguments):
    with every_core():
        for name, layer, side in FROZEN:
            yield from _frozen(name, layer, side)
        yield _attributes()


def _frozen(name, layer, side):
    from .runtimes import with_onnx_runtime, with_openvino

    images = crops(IMAGES, side, side)
    model = loops.network(name, layer, side=side)
    in_onnx = partial(with_onnx_runtime(model, side), images)
    exact = in_onnx().reshape(IMAGES, -1)
    for precision in PRECISIONS:
        encoder = DeepFeatures(name, layer, size=side, precision=precision).fit()
        cosine = 1 - paired_cosine_distances(encoder.transform(images), exact).max()
        peers = {"OpenVINO": partial(with_openvino(model, side, precision), images)}
        if precision == "float32":
            peers["ONNX Runtime"] = in_onnx
        yield Case(
            f"`DeepFeatures`, {name} at {side}, {IMAGES} arrays, {precision}",
            partial(encoder.transform, images),
            peers,
            note=partial("least cosine to float32 {:.4f}".format, cosine),
            is_repeated=True,
        )


def _attributes():
    paths = as_files(crops(IMAGES, 640, 480), "photo")
    labels = np.eye(8)[:, np.arange(204) % 8]
    network = ConceptSharingNetwork(loops.ATTRIBUTES, epochs=1).fit(paths[:8], labels)
    backbone = DeepFeatures(network.backbone, network.top_, pooling="avg", size=network.size).fit()
    backbone.transform(paths[:8])
    return Case(
        "CSN, 204 attributes, 32 images",
        partial(network.predict_proba, paths),
        {"its backbone alone": partial(backbone.transform, paths)},
    )


def training(arguments):
    with every_core():
        yield from _sosnet(arguments)


def _sosnet(arguments):
    data = load_sunrise_sunset(arguments.webcams or simulate_webcams(scratch.name, 4, 20)[0])
    days = np.random.default_rng(0).permutation(len(data.images) // 2)
    count = min(len(days) // 2, 64)
    train, test = (
        np.ravel([[2 * day, 2 * day + 1] for day in it])
        for it in (days[:count], days[count : count + 100])
    )
    images, models = np.array(data.images), {}
    vgg = loops.network("vgg16", "fc6")
    DeepFeatures("vgg16").fit()

    def accuracies():
        if not arguments.webcams:
            return "simulated images"
        plain = loops.features(models["plain"], images[test])[:, :2].argmax(1).numpy()
        ours = models["ours"].score(images[test], data.target[test])
        theirs = np.mean(plain == test % 2)
        return f"accuracy on {len(test)} other frames: ours {ours:.1%}, plain {theirs:.1%}"

    yield Case(
        f"SoSNet `quick`, {len(train)} frames, {arguments.epochs} epochs",
        lambda: models.update(
            ours=SoSNetClassifier(epochs=arguments.epochs).fit(images[train], data.target[train])
        ),
        {
            "plain loop": lambda: models.update(
                plain=loops.sosnet(vgg, images[train], arguments.epochs)
            )
        },
        note=accuracies,
    )
