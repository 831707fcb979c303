import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config

from subtlevision import FeatureStore
from subtlevision.cli import main
from subtlevision.encodings import DenseSIFT, FisherVector

from .helpers import two_classes, write_images


class Traveller:
    """An extractor that notes each arrival in a process, and can end its worker once."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.folder / "arrivals", "a") as file:
            print(os.getpid(), file=file)

    def extract(self, image):
        if (self.folder / "fatal").exists() and image.shape[:2] == (46, 56) and get_worker():
            (self.folder / "fatal").unlink()
            os._exit(1)
        return DenseSIFT().extract(image)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Dask's nannies set thread limits in this process's environment.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_results_equal_the_local_ones(client, tmp_path):
    paths = write_images(tmp_path, two_classes(24)[0])
    with parallel_config(backend="dask"):
        rows = FisherVector(4, n_components=6, store=tmp_path / "store").fit_transform(paths)
    np.testing.assert_array_equal(rows, FisherVector(4, n_components=6).fit_transform(paths))
    assert FeatureStore(tmp_path / "store").info()["entries"] == 25


def test_the_command_line_uses_a_scheduler(client, class_folders, tmp_path):
    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    options = ["--scheduler", client.scheduler.address, "--cache", str(tmp_path)]
    assert (
        main(
            ["compare", str(class_folders), "--methods", "pixels", "--out", str(tmp_path), *options]
        )
        == 0
    )
    assert tasks_done() > before


def test_a_model_travels_once_per_worker_and_a_dead_worker_loses_nothing(client, tmp_path):
    paths = write_images(tmp_path, two_classes(29)[0])
    model = FisherVector(4, Traveller(tmp_path), 6).fit(paths)
    expected = model.transform(paths)
    with parallel_config(backend="dask"):
        model.transform(paths)
        arrivals = [
            it for it in (tmp_path / "arrivals").read_text().split() if int(it) != os.getpid()
        ]
        assert len(arrivals) == len(set(arrivals)) == 2
        (tmp_path / "fatal").touch()
        np.testing.assert_array_equal(model.transform(paths), expected)
    assert not (tmp_path / "fatal").exists()
