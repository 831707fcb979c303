"""The networks beside plain float32 torch loops, on every core."""

import copy
from functools import partial

import joblib
import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torchvision import transforms

from subtlevision import load_image
from subtlevision.datasets import load_sunrise_sunset, simulate_webcams
from subtlevision.deepnets import ConceptSharingNetwork, DeepFeatures, SoSNetClassifier
from subtlevision.deepnets.architectures import TIMM_NAMES

from .classical import as_files, crops, scratch
from .timing import Case

torch.set_num_threads(joblib.cpu_count())
_PREPARE = transforms.Compose(
    [
        transforms.Resize((224, 224)),
        transforms.ToTensor(),
        transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD),
    ]
)


def as_batch(images):
    return torch.stack([_PREPARE(Image.fromarray(load_image(image))) for image in images])


@torch.no_grad()
def plain_pass(model, images):
    return torch.cat(
        [model(as_batch(images[start : start + 16])) for start in range(0, len(images), 16)]
    )


def networks(arguments):
    paths = as_files(crops(32, 640, 480), "photo")
    for name, layer in (("vgg16", "pool4"), ("resnext50", "embedding")):
        model = timm.create_model(TIMM_NAMES[name], pretrained=True, num_classes=0).eval()
        plain = partial(plain_pass, model.features[:24] if layer == "pool4" else model)
        plain(paths[:2])
        for precision in ("auto", "float32"):
            encoder = DeepFeatures(name, layer, precision=precision).fit()
            encoder.transform(paths[:8])
            title = f"`DeepFeatures`, {name} {layer}, 32 images, precision {precision}"
            yield Case(
                title, partial(encoder.transform, paths), {"plain loop": partial(plain, paths)}
            )
    attributes = [(f"part{n % 12}", f"pattern{n // 12}") for n in range(204)]
    labels = np.eye(8)[:, np.arange(204) % 8]
    network = ConceptSharingNetwork(attributes, epochs=1).fit(paths[:8], labels)
    backbone = DeepFeatures(network.backbone, network.top_, pooling="avg", size=network.size).fit()
    backbone.transform(paths[:8])
    yield Case(
        "CSN, 204 attributes, 32 images",
        partial(network.predict_proba, paths),
        {"its backbone alone": partial(backbone.transform, paths)},
    )


def plain_sosnet(vgg, images, epochs):
    """The paper's training, on frames that alternate sunrise and sunset."""
    torch.manual_seed(0)
    vgg = copy.deepcopy(vgg)
    model = nn.Sequential(vgg.features, vgg.pre_logits.fc1, nn.ReLU(), nn.Flatten())
    model.extend([nn.Linear(4096, 256), nn.ReLU(), nn.Linear(256, 3)])
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)
    for rate in np.geomspace(1e-3, 1e-5, 20)[:epochs]:
        optimizer.param_groups[0]["lr"] = rate
        for pairs in torch.randperm(len(images) // 2).split(16):
            rows = torch.cat([2 * pairs, 2 * pairs + 1])
            outputs = model(as_batch([images[row] for row in rows]))
            sunrise, sunset = outputs[:, 2].chunk(2)
            loss = 2 * nn.functional.cross_entropy(outputs[:, :2], rows % 2)
            optimizer.zero_grad()
            (loss + torch.sigmoid(sunrise - sunset).mean()).backward()
            optimizer.step()
    return model


def training(arguments):
    data = load_sunrise_sunset(arguments.webcams or simulate_webcams(scratch.name, 4, 20)[0])
    days = np.random.default_rng(0).permutation(len(data.images) // 2)
    count = min(len(days) // 2, 64)
    train, test = (
        np.ravel([[2 * day, 2 * day + 1] for day in it])
        for it in (days[:count], days[count : count + 100])
    )
    images, models = np.array(data.images), {}
    vgg = timm.create_model(TIMM_NAMES["vgg16"], pretrained=True).eval()
    DeepFeatures("vgg16").fit()

    def accuracies():
        if not arguments.webcams:
            return "simulated images"
        plain = plain_pass(models["plain"], images[test])[:, :2].argmax(1).numpy()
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
                plain=plain_sosnet(vgg, images[train], arguments.epochs)
            )
        },
        note=accuracies,
    )
