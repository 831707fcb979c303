"""Plain torch loops, as the networks' users would write them. They use every core, and any GPU."""

import copy
import os

import joblib
import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from subtlevision.deepnets.backbones.architectures import TIMM_NAMES

ATTRIBUTES = [(f"part{n % 12}", f"pattern{n // 12}") for n in range(204)]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Workers that were not forked would spend their time importing torch.
_AHEAD = {"num_workers": joblib.cpu_count(), "pin_memory": True, "multiprocessing_context": "fork"}
_SQUASH = [transforms.Resize((224, 224))]
_CROP = [
    transforms.Resize((512, 512)),
    transforms.RandomCrop(448),
    transforms.RandomHorizontalFlip(),
]

torch.set_num_threads(joblib.cpu_count())
if DEVICE == "cuda":
    os.environ["OMP_NUM_THREADS"] = str(joblib.cpu_count())  # We read images on that many threads.


class _Images(Dataset):
    def __init__(self, images, steps):
        self.paths = [getattr(image, "path", image) for image in images]
        scaling = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
        self.prepare = transforms.Compose(
            [*steps, transforms.ToTensor(), transforms.Normalize(*scaling)]
        )

    def __getitem__(self, row):
        return self.prepare(Image.open(self.paths[row]).convert("RGB")), row


def _batches(images, steps, rows):
    """For each list of rows, its images and those rows on the device."""
    ahead = _AHEAD if DEVICE == "cuda" else {}
    for batch in DataLoader(_Images(images, steps), batch_sampler=rows, **ahead):
        yield [it.to(DEVICE, non_blocking=True) for it in batch]


def network(name, layer, pretrained=True, side=224):
    options = {"img_size": side} if "dinov2" in name else {}
    model = timm.create_model(TIMM_NAMES[name], pretrained, num_classes=0, **options).eval()
    if layer == "pool4":
        return model.features[:24].eval().to(DEVICE)
    if layer == "fc6":
        model = nn.Sequential(model.features, model.pre_logits.fc1, nn.ReLU(), nn.Flatten())
    return model.to(DEVICE)


@torch.no_grad()
def features(model, images):
    size = 64 if DEVICE == "cuda" else 16
    rows = [it.tolist() for it in torch.arange(len(images)).split(size)]
    return torch.cat([model(pixels).cpu() for pixels, _ in _batches(images, _SQUASH, rows)])


def _train(model, optimizer, loss_of, batches, rates, is_mixed):
    """`rates` has one for each batch. `is_mixed` adds bfloat16 and channels-last."""
    layout = torch.channels_last if is_mixed else torch.contiguous_format
    model.to(DEVICE, memory_format=layout)
    for rate, (pixels, rows) in zip(rates, batches, strict=True):
        optimizer.param_groups[0]["lr"] = rate
        with torch.autocast(DEVICE, torch.bfloat16, is_mixed):
            loss = loss_of(pixels.contiguous(memory_format=layout), rows)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    loss.item()  # Waits for the device.
    return model


def sosnet(vgg, images, epochs, is_mixed=False):
    """The paper's training, from fc6, on frames that alternate sunrise and sunset."""
    torch.manual_seed(0)
    model = nn.Sequential(copy.deepcopy(vgg), nn.Linear(4096, 256), nn.ReLU(), nn.Linear(256, 3))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)

    def loss_of(pixels, rows):
        outputs = model(pixels)
        sunrise, sunset = outputs[:, 2].chunk(2)
        loss = 2 * nn.functional.cross_entropy(outputs[:, :2], rows % 2)
        return loss + torch.sigmoid(sunrise - sunset).mean()

    pairs = [it for _ in range(epochs) for it in torch.randperm(len(images) // 2).split(16)]
    batches = _batches(images, _SQUASH, [torch.cat([2 * it, 2 * it + 1]).tolist() for it in pairs])
    rates = np.geomspace(1e-3, 1e-5, 20)[:epochs].repeat(len(pairs) // epochs)
    return _train(model, optimizer, loss_of, batches, rates, is_mixed)


def csn(resnext, images, labels, epochs, is_mixed=False):
    """The paper's training, for ATTRIBUTES."""
    model = nn.ModuleList([copy.deepcopy(resnext), nn.Conv2d(2048, 12, 1), nn.Linear(2048, 17)])
    trunk, parts, patterns = model
    labels = torch.tensor(labels, dtype=torch.float32, device=DEVICE)

    def loss_of(pixels, rows):
        maps = trunk.forward_features(pixels)
        pooled = parts(maps).flatten(2).softmax(2) @ maps.flatten(2).mT
        logits = patterns(pooled).mT.flatten(1)
        return nn.functional.binary_cross_entropy_with_logits(logits, labels[rows])

    rows = [it.tolist() for _ in range(epochs) for it in torch.randperm(len(images)).split(16)]
    optimizer, batches = torch.optim.Adam(model.parameters()), _batches(images, _CROP, rows)
    return _train(model, optimizer, loss_of, batches, [1e-5] * len(rows), is_mixed)
