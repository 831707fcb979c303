import numpy as np
import pytest

from subtlevision import Dataset, Frame, make_method
from subtlevision.datasets import load_sunrise_sunset, load_temperature, simulate_creatures
from subtlevision.methods import METHODS, Setup, all_methods, default_methods, find_method, register

from .helpers import two_classes


def test_parameters_reach_their_steps():
    assert make_method("FV_SP", C=1).get_params()["svm__C"] == 1
    assert make_method("fv", extractor__step=8)[0].extractor.step == 8


def test_the_task_chooses_the_head_and_the_profile_the_setting():
    assert make_method("pool4").steps[-1][0] == "svr"
    assert make_method("pool4", "classify").steps[-1][0] == "svm"
    published = {"size": 448, "freeze_below": None, "epochs": 100, "learning_rate": 1e-4}
    assert make_method("csn", profile="paper").get_params().items() >= published.items()


@pytest.mark.parametrize(
    ("arguments", "params", "message"),
    [
        (["sosnett"], {}, "mean sosnet"),
        (["fv"], {"words": 1}, "no parameter"),
        (["csn", "regress"], {}, "is for"),
        (["fv+chance"], {}, "chance is no encoder"),
    ],
)
def test_what_cannot_be_made_is_named(arguments, params, message):
    with pytest.raises(ValueError, match=message):
        make_method(*arguments, **params)


@pytest.mark.parametrize("name", ["resnet18", "timm/resnet18.a1_in1k", "vit_tiny_patch16_224"])
def test_a_backbone_is_a_method(name):
    assert make_method(name)[0].backbone == name


def test_size_epochs_and_device_go_to_networks_alone():
    setup = Setup(size=96, epochs=3, device="cpu")
    network = setup.build(find_method("dinov2"), "classify")[0]
    assert (network.size, network.device) == (96, "cpu")
    ensemble = setup.build(find_method("best-attributes"), "attributes")
    assert (ensemble.first.epochs, ensemble.second.epochs) == (3, 3)
    assert setup.build(find_method("pixels"), "classify")[0].size == 32


def test_the_default_comparison_suits_the_data(cameras):
    images, labels = two_classes()
    photos = Dataset(images, labels)
    assert default_methods(photos) == ["chance", "pixels", "fv", "best-classifier"]
    assert default_methods(load_sunrise_sunset(cameras[0]))[-1] == "best-sunrise"
    assert default_methods(simulate_creatures(4, 32))[-1] == "best-attributes"
    warmth = ["chance", "pixels", "calendar", "fv", "best-temperature-date"]
    assert default_methods(load_temperature(*cameras)) == warmth
    assert "sosnet" not in all_methods(photos)
    paired = [Frame(image, pair_id=n // 2) for n, image in enumerate(images)]
    assert {"sosnet", "bovw-aug", "vgg16"} < set(all_methods(Dataset(paired, labels)))
    assert "csn" not in all_methods(Dataset(images, np.arange(16) / 3))


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="a method fv already"):
        register(METHODS["fv"])
