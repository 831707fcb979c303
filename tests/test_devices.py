"""What can be checked of GPUs without one."""

import pickle
import sys
import threading

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import clone

from subtlevision import FeatureStore, Frame, explain
from subtlevision.deepnets import (
    AttributeBaseline,
    ConceptSharingNetwork,
    ConvDescriptors,
    DeepFeatures,
    FineTunedClassifier,
    PatchClassifier,
    SiameseNet,
    SoSNetClassifier,
    SoSNetRegressor,
    device,
)
from subtlevision.deepnets.backbones import FrozenPass, load_backbone
from subtlevision.deepnets.device import Runtime, choose_runtime
from subtlevision.deepnets.patches import extraction
from subtlevision.deepnets.patches.novelty import leverage
from subtlevision.deepnets.pooling import cell_means
from subtlevision.deepnets.training.heads import Head
from subtlevision.encodings import VLAD

from .fake_device import DEVICE, FakeDevice
from .helpers import tiny, tiny_network, two_classes

IMAGES, LABELS = two_classes(8)
FRAMES = [
    Frame(image, pair_id=n // 2, landmarks={"wing": (0.3, 0.6)}) for n, image in enumerate(IMAGES)
]
ATTRIBUTES = [("wing", "striped"), ("wing", "plain")]
MARKS = np.column_stack([LABELS, 1 - LABELS])
WHOLE = tiny(epochs=1, freeze_below=None)
ON_MAPS = WHOLE | {"top_layer": "high"}
MPS = Runtime(torch.device("mps"), torch.float32)
CUDA = Runtime(torch.device("cuda"), torch.float32)


@pytest.fixture
def elsewhere(monkeypatch):
    """Calls a function with every network on the fake device."""

    def call(function):
        with monkeypatch.context() as patches, FakeDevice():
            patches.setattr(device, "Runtime", lambda _, dtype: Runtime(DEVICE, dtype))
            # Assigning to a parameter's `data` would not replace what it holds.
            patches.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
            optimizers = sys.modules["torch.optim.optimizer"]
            patches.setattr(optimizers, "_get_fused_kernels_supported_devices", lambda: ["meta"])
            return function()

    return call


@pytest.mark.parametrize(
    ("model", "labels", "answer"),
    [
        (DeepFeatures(layer="high", pooling=4, **tiny()), LABELS, "transform"),
        (
            VLAD(2, extractor=ConvDescriptors(layer="high", **tiny()), n_jobs=1, n_components=4),
            LABELS,
            "transform",
        ),
        (FineTunedClassifier(**tiny(epochs=1, augment="flip")), LABELS, "predict_proba"),
        (SiameseNet(calibrate=False, **WHOLE), LABELS, "transform"),
        (SoSNetClassifier(calibrate=False, optimizer="sgd", **WHOLE), LABELS, "rank"),
        (SoSNetRegressor(**WHOLE), np.arange(8.0), "predict"),
        (PatchClassifier(**tiny(epochs=1)), LABELS, "predict_proba"),
        (ConceptSharingNetwork(ATTRIBUTES, soft="ones", **ON_MAPS), MARKS, "predict_proba"),
        *[
            (
                AttributeBaseline(attributes=ATTRIBUTES, method=kind, **ON_MAPS),
                MARKS,
                "predict_proba",
            )
            for kind in ("multitask", "cam", "stn", "part-crops")
        ],
    ],
    ids=lambda value: type(value).__name__,
)
def test_another_device_gives_the_cpus_answers(model, labels, answer, elsewhere):
    def fit_and_answer():
        return getattr(clone(model).fit(FRAMES, labels), answer)(FRAMES)

    np.testing.assert_allclose(elsewhere(fit_and_answer), fit_and_answer(), atol=1e-3)


def test_maps_on_another_device(elsewhere):
    model = PatchClassifier(**tiny(epochs=1)).fit(FRAMES, LABELS)
    copy = pickle.loads(pickle.dumps(model))
    maps = elsewhere(lambda: explain(copy, FRAMES[:1]))
    np.testing.assert_allclose(maps, explain(model, FRAMES[:1]), atol=1e-4)


def test_the_fake_device_catches_a_head_left_on_the_cpu(elsewhere, monkeypatch):
    monkeypatch.setattr(Head, "to", lambda head, device: head)
    with pytest.raises(RuntimeError, match="two devices"):
        elsewhere(lambda: FineTunedClassifier(**tiny(epochs=1)).fit(FRAMES, LABELS))


@pytest.mark.parametrize(("height", "width", "side"), [(7, 10, 3), (2, 3, 7), (8, 4, 2)])
def test_cell_means_equal_adaptive_pooling(height, width, side):
    maps = torch.randn(2, 3, height, width)
    expected = torch.nn.functional.adaptive_avg_pool2d(maps, side)
    torch.testing.assert_close(cell_means(maps, side), expected)


def test_mps_gets_no_channels_last_and_no_second_thread(monkeypatch):
    monkeypatch.setattr(device, "on_device", lambda values, _: torch.from_numpy(values))
    assert MPS.tensor(np.zeros((2, 4, 4, 3), np.float32)).is_contiguous()
    entered = []
    other = threading.Thread(target=lambda: entered.append(MPS.exclusive().acquire(blocking=False)))
    with MPS.exclusive():
        other.start()
        other.join()
    assert entered == [False]


def test_several_processes_keep_off_mps(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_runtime().device.type == "mps"
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert choose_runtime().device.type == "cpu"
    with pytest.raises(ValueError, match='device="cpu"'):
        MPS.claim()


def test_under_torchrun_each_gpu_gets_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 32)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert CUDA.readers == 8


def test_float32_on_cuda_is_not_tf32():
    with CUDA.without_tf32():
        assert not torch.backends.cudnn.allow_tf32
        assert torch.backends.cudnn.enabled
    assert torch.backends.cudnn.allow_tf32


def test_a_worker_stores_rows_under_its_own_precision(tmp_path, monkeypatch):
    store = FeatureStore(tmp_path)
    on_client = FrozenPass(load_backbone(tiny_network(), None, 24), "high", store, device="cpu")

    def as_on_a_worker(function, items, *options):
        monkeypatch.setattr(device, "_has_bfloat16", lambda kind: False)
        yield pickle.loads(pickle.dumps(function))(items)

    monkeypatch.setattr(device, "_has_bfloat16", lambda kind: True)
    with monkeypatch.context() as patches:
        patches.setattr("subtlevision.store.map_batches", as_on_a_worker)
        on_client.features(FRAMES[:1])
    on_client.features(FRAMES[:1])
    assert on_client.runtime.dtype == torch.bfloat16
    assert store.info()["entries"] == 2


@pytest.mark.filterwarnings("ignore:.*has random weights")
def test_a_transformer_without_a_class_token_gives_its_mean_alone():
    encoder = DeepFeatures("test_vit2", "tokens", pooling="class+avg", size=32, weights="random")
    assert encoder.fit_transform(IMAGES[:1]).shape == (1, encoder.backbone_.module.embed_dim)


def test_linear_algebra_reaches_cuda_from_one_thread(monkeypatch):
    def noted(cells):
        threads.add(threading.current_thread())
        return leverage(cells)

    threads = set()
    launch = Runtime.launch
    monkeypatch.setattr(Runtime, "launch", lambda _, *work: launch(CUDA, *work))
    monkeypatch.setattr(extraction, "leverage", noted)
    PatchClassifier(**tiny(epochs=1, device="cpu")).fit(FRAMES, LABELS)
    assert threads == {launch(CUDA, threading.current_thread)}
    assert threading.current_thread() not in threads
