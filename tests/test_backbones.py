import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

from subtlevision import FeatureStore, Frame, compare
from subtlevision.deepnets import (
    ConvDescriptors,
    DeepFeatures,
    WeightsUnavailableError,
    is_backbone,
)
from subtlevision.deepnets.backbones import FrozenPass, load_backbone
from subtlevision.deepnets.backbones.architectures import TIMM_NAMES
from subtlevision.deepnets.device import Runtime, choose_runtime
from subtlevision.encodings import VLAD

from .helpers import cosines, python, texture, tiny, tiny_network, two_classes

pytestmark = pytest.mark.filterwarnings("ignore:.*has random weights")


def as_input(image, config=None):
    config = config or {
        "mean": timm.data.IMAGENET_DEFAULT_MEAN,
        "std": timm.data.IMAGENET_DEFAULT_STD,
    }
    return (
        torch.tensor((image / 255 - config["mean"]) / config["std"]).float().permute(2, 0, 1)[None]
    )


@torch.no_grad()
def test_vgg_layers_equal_a_plain_float32_pass():
    image = texture(224, 224)
    torch.manual_seed(0)  # As random weights are drawn.
    vgg = timm.create_model("vgg16", num_classes=0).eval()
    for weights in vgg.parameters():
        if weights.ndim > 1:
            nn.init.kaiming_normal_(weights)
    pool4 = vgg.features[:24](as_input(image))
    assert pool4.shape == (1, 512, 14, 14)
    fc6 = vgg.pre_logits.fc1(vgg.features[24:](pool4)).relu()
    for layer, expected in (("pool4", pool4), ("fc6", fc6)):
        rows = DeepFeatures("vgg16", layer, weights="random").fit_transform([image])
        assert cosines(rows, expected.flatten().numpy()) >= 0.999


@torch.no_grad()
def test_a_compiled_pass_takes_any_shape_and_its_graph_is_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))

    def infer(backbone, pixels):
        return FrozenPass(backbone, "tokens", FeatureStore(None), "cpu", "float32").infer(pixels)

    monkeypatch.setitem(TIMM_NAMES, "small", "test_vit")
    backbone = load_backbone("small", "random", 64, any_shape=True)
    for shape in ((64, 64), (32, 112)):
        pixels = torch.randn(3, 3, *shape)
        expected = backbone.section(None, "tokens").eval()(pixels)
        torch.testing.assert_close(infer(backbone, pixels), expected, atol=1e-3, rtol=0)
    reopened = pickle.loads(pickle.dumps(backbone))
    assert torch.equal(infer(reopened, pixels[1:2]), infer(backbone, pixels)[1:2])
    assert "_sections" not in vars(reopened)  # The network was never built.


def test_openvinos_telemetry_is_never_loaded(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry')")
    code = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n"
        "import numpy; from subtlevision.deepnets import DeepFeatures\n"
        "encoder = DeepFeatures('resnet18', 'conv2', size=32, weights='random', device='cpu')\n"
        "encoder.fit_transform(numpy.zeros((1, 8, 8)))\n"
        "assert 'openvino' in sys.modules"
    )
    result = python(code)
    assert result.returncode == 0, result.stderr
    unguarded = python(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import openvino")
    assert "telemetry" in unguarded.stderr


@torch.no_grad()
@pytest.mark.parametrize(("name", "classifier"), [("alexnet", "classifier.6"), ("resnet101", "fc")])
def test_weights_as_torchvision_publishes_them(name, classifier, tmp_path):
    model = torchvision.models.get_model(name).eval()
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    model.set_submodule(classifier, nn.Identity())
    image = texture(96, 96)
    # A trained network is not compiled, which would take longer than this test may.
    backbone = load_backbone(name, tmp_path / "weights.pth", 96)
    frozen = FrozenPass(
        backbone, "embedding", FeatureStore(None), "cpu", "float32", is_trained=True
    )
    assert cosines(frozen.features([Frame(image)]), model(as_input(image)).numpy()) > 0.99999


@torch.no_grad()
@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"])
def test_timm_models_from_a_file_with_their_own_preprocessing(name, tmp_path):
    model = timm.create_model(name, num_classes=0).eval()
    for values in model.state_dict().values():
        values += 0.1 * torch.rand(values.shape) if values.ndim == 1 else 0
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    image = texture(160, 160)
    encoder = DeepFeatures(
        name, size=160, weights=tmp_path / "weights.safetensors", precision="float32"
    )
    expected = model(as_input(image, model.pretrained_cfg)).numpy()
    np.testing.assert_allclose(encoder.fit_transform([image]), expected, atol=1e-3)
    with pytest.raises(ValueError, match="not for this backbone"):
        encoder.set_params(backbone="test_byobnet").fit()


@pytest.mark.parametrize(
    ("name", "layer", "length"),
    [("alexnet", "fc6", 4096), ("alexnet", "pool5", 9216), ("nin", "embedding", 1024)],
)
def test_the_other_named_backbones(name, layer, length):
    assert DeepFeatures(name, layer, weights="random").fit_transform([texture()]).shape == (
        1,
        length,
    )


@pytest.mark.parametrize("name", ["alexnet", "nin", "resnet101"])
def test_random_weights_carry_the_image_to_the_top(name):
    images = [texture(seed=0), texture(seed=1)]
    first, second = DeepFeatures(name, weights="random", size=96).fit_transform(images)
    assert np.std(first - second) > 0.05  # Else training from scratch never starts.


@torch.no_grad()
def test_pooling_and_ten_crops():
    image, network = texture(32, 32), tiny_network()
    crops = [image[y : y + 28, x : x + 28] for y, x in ((0, 0), (0, 4), (4, 0), (4, 4), (2, 2))]
    maps = network.low(torch.cat([as_input(it) for crop in crops for it in (crop, crop[:, ::-1])]))
    for pooling, expected in ((None, maps), ("avg", maps.mean((2, 3))), ("max", maps.amax((2, 3)))):
        rows = DeepFeatures(layer="low", pooling=pooling, views=10, **tiny(size=28)).fit_transform(
            [image]
        )
        np.testing.assert_allclose(rows[0], expected.mean(0).flatten(), atol=1e-5)


def test_missing_weights_say_how_to_supply_them_and_a_comparison_goes_on():
    with pytest.raises(WeightsUnavailableError, match='weights="PATH"'):
        DeepFeatures("nin").fit()
    result = compare(["nin", "pixels"], *two_classes(), cv=2)
    assert list(result.runs) == ["pixels"] and "Not run: nin" in str(result)


def test_random_weights_are_marked_in_every_result():
    result = compare(["nin"], *two_classes(8), cv=2, weights={"nin": "random"})
    assert {*result.results.method, *result.predictions.method} == {"nin (random weights)"}
    assert "nin (random weights)" in str(result)


def test_modules_that_print_alike_share_no_rows(tmp_path):
    class Scaled(nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def forward(self, x):
            return x.mean((2, 3)) * self.factor

    once, twice = (
        DeepFeatures(Scaled(n), store=tmp_path, size=8).fit_transform([texture()]) for n in (1, 2)
    )
    np.testing.assert_allclose(twice, 2 * once)


def test_encodings_run_on_a_networks_positions(tmp_path):
    extractor, images = ConvDescriptors(layer="high", **tiny()), two_classes(6)[0]
    xy, descriptors = extractor.extract(texture(60, 120))
    assert descriptors.shape == (36, 12) and xy[:2].tolist() == [[9.5, 4.5], [29.5, 4.5]]
    assert VLAD(3, extractor, 5, store=tmp_path).fit_transform(images).shape == (6, 21)
    assert FeatureStore(tmp_path).info()["entries"] == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [({"layer": "pool9"}, "no layer 'pool9'.*low"), ({"backbone": "vgg61"}, "not a backbone")],
)
def test_unknown_names(options, message):
    with pytest.raises(ValueError, match=message):
        DeepFeatures(**tiny(**options)).fit()


def test_a_missing_gpu_stops_a_fit_but_not_a_fitted_model(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    encoder = DeepFeatures(**tiny()).fit()
    expected = encoder.transform([texture()])
    encoder.set_params(device="cuda")
    np.testing.assert_array_equal(encoder.transform([texture()]), expected)
    with pytest.raises(ValueError, match="no device 'cuda'"):
        encoder.fit()


def test_a_saved_second_gpu_becomes_the_only_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_runtime("cuda:1", "float32").device == torch.device("cuda:0")


def test_each_device_gets_its_own_copy_of_a_section():
    backbone = load_backbone(tiny_network(), None, 24)
    for device in map(torch.device, ("cpu", "meta")):
        section = backbone.frozen_section(None, "high", Runtime(device, torch.float32))
        assert {weights.device for weights in section.parameters()} == {device}


def test_a_network_runs_in_one_thread_while_another_is_traced():
    running = DeepFeatures(layer="high", **tiny()).fit()
    expected = running.transform([texture()])
    meanwhile = []

    class Waiting(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Conv2d(3, 4, 3)

        def forward(self, x):
            if isinstance(x, torch.fx.Proxy):
                meanwhile.append(pool.submit(section, pixels).result(timeout=20))
            return self.first(x)

    section = running.backbone_.section(None, "high")
    pixels = as_input(texture(24, 24))
    with ThreadPoolExecutor(1) as pool:
        DeepFeatures(Waiting(), "first", size=8).fit()
    torch.testing.assert_close(meanwhile, [section(pixels)])
    np.testing.assert_array_equal(running.transform([texture()]), expected)


def test_threads_on_different_layers_give_what_one_thread_gives():
    def features(layer):
        return DeepFeatures(network, layer, size=24).fit_transform(images)

    network = tiny_network()
    images = two_classes(6)[0]
    layers = ["low", "high", "pool", "embedding"] * 6
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(features, layers))
    np.testing.assert_equal(together, [features(layer) for layer in layers])


def test_timm_names_with_or_without_their_prefix():
    assert all(map(is_backbone, ["resnet18", "timm/resnet18", "timm/resnet18.a1_in1k", "nin"]))
    assert not any(map(is_backbone, ["fv", "timm/", "resnet18.a9", "hf-hub:timm/resnet18", "."]))
    plain, prefixed = (
        DeepFeatures(name, weights="random", size=32).fit([texture()])
        for name in ("test_resnet", "timm/test_resnet")
    )
    np.testing.assert_array_equal(plain.transform([texture()]), prefixed.transform([texture()]))
    assert len(plain.get_feature_names_out()) == plain.transform([texture()]).shape[1]
