import numpy as np
import pytest

from subtlevision import LinearNuSVR, LinearSVM
from subtlevision.controls import Pixels
from subtlevision.encodings import VLAD, BagOfWords, FisherVector, aggregation
from subtlevision.pipeline import ImagePipeline

from .helpers import texture

HEIGHT = 120
WIDTH = 180
each_encoder = pytest.mark.parametrize(
    "encoder",
    [
        FisherVector(8, n_components=16),
        FisherVector(8, n_components=16, layouts=("1x1", "3x1")),
        VLAD(8, n_components=16),
        BagOfWords(64, n_components=16, layouts=("1x1", "1x2")),
    ],
    ids=["fv", "fv-sp", "vlad-aug", "bovw-aug"],
)


def marked(seed):
    """A texture, which for an odd seed has a striped patch; and the patch's centre as shares."""
    image = texture(HEIGHT, WIDTH, seed)
    top, left = np.random.default_rng(seed).integers(10, (HEIGHT - 46, WIDTH - 46))
    if seed % 2:
        image[top : top + 36, left : left + 36] = 255 * (np.arange(36) // 3 % 2)[:, None]
    return image, ((top + 18) / HEIGHT, (left + 18) / WIDTH)


IMAGES, CENTRES = zip(*map(marked, range(40)))
LABELS = np.array(["plain", "striped"] * 20)


@each_encoder
def test_the_map_is_high_on_the_mark(encoder):
    model = ImagePipeline([("encode", encoder), ("svm", LinearSVM())]).fit(IMAGES[:32], LABELS[:32])
    for evidence, centre in zip(model.evidence(IMAGES[33::2], LABELS[33::2]), CENTRES[33::2]):
        row, column = np.multiply(centre, evidence.shape).astype(int)
        assert evidence[row, column] > np.quantile(evidence, 0.8)
    for_plain, for_striped = model.evidence([IMAGES[33]] * 2, ["plain", "striped"])
    np.testing.assert_allclose(for_plain, -for_striped, atol=1e-7)


@each_encoder
def test_a_map_adds_up_to_its_score(encoder, monkeypatch):
    monkeypatch.setattr(aggregation, "_DAMPING", 0)
    model = ImagePipeline([("encode", encoder), ("svr", LinearNuSVR())])
    model.fit(IMAGES[:8], np.arange(8.0))
    totals = [evidence.sum() for evidence in model.evidence(IMAGES[:3], [None] * 3)]
    np.testing.assert_allclose(totals, model.predict(IMAGES[:3]) - model.head.intercept_, atol=0.05)


def test_a_pipeline_with_no_map_and_an_unknown_label_say_so():
    model = ImagePipeline([("encode", Pixels(4)), ("svm", LinearSVM())]).fit(IMAGES[:4], LABELS[:4])
    with pytest.raises(ValueError, match="Pixels and LinearSVM has no map"):
        model.evidence(IMAGES[:1], LABELS[:1])
    model.set_params(encode=VLAD(2)).fit(IMAGES[:4], LABELS[:4])
    with pytest.raises(ValueError, match="'dotted' is not one of the classes"):
        model.evidence(IMAGES[:1], ["dotted"])
