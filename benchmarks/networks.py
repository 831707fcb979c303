"""The networks beside plain float32 torch loops, on every core."""

from functools import partial

import numpy as np

from subtlevision.datasets import load_sunrise_sunset, simulate_webcams
from subtlevision.deepnets import ConceptSharingNetwork, DeepFeatures, SoSNetClassifier

from . import loops
from .images import as_files, crops, scratch
from .timing import Case


def networks(arguments):
    paths = as_files(crops(32, 640, 480), "photo")
    for name, layer in (("vgg16", "pool4"), ("resnext50", "embedding")):
        plain = partial(loops.features, loops.network(name, layer))
        plain(paths[:2])
        for precision in ("auto", "float32"):
            encoder = DeepFeatures(name, layer, precision=precision).fit()
            encoder.transform(paths[:8])
            title = f"`DeepFeatures`, {name} {layer}, 32 images, precision {precision}"
            yield Case(
                title, partial(encoder.transform, paths), {"plain loop": partial(plain, paths)}
            )
    labels = np.eye(8)[:, np.arange(204) % 8]
    network = ConceptSharingNetwork(loops.ATTRIBUTES, epochs=1).fit(paths[:8], labels)
    backbone = DeepFeatures(network.backbone, network.top_, pooling="avg", size=network.size).fit()
    backbone.transform(paths[:8])
    yield Case(
        "CSN, 204 attributes, 32 images",
        partial(network.predict_proba, paths),
        {"its backbone alone": partial(backbone.transform, paths)},
    )


def training(arguments):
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
