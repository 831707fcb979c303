import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from subtlevision import FeatureStore, LinearSVM
from subtlevision.base import parameters
from subtlevision.encodings import VLAD, DenseSIFT, coder, encoder
from subtlevision.store import allocate_lean, make_key

from .helpers import ROOT, python, texture, two_classes, write_images

SMALL = {"n_words": 4, "n_components": 6}
ENCODE = """
import os, signal, sys, numpy as np
from subtlevision.encodings import VLAD
store, out, last, *paths = sys.argv[1:]
encode = VLAD._encode
def dying(*arguments):
    if arguments[-1][-1].path == last:
        os.kill(os.getpid(), signal.SIGKILL)
    return encode(*arguments)
VLAD._encode = dying
np.save(out, VLAD(4, n_components=6, store=store, n_jobs=1).fit_transform(paths))
"""


@pytest.fixture
def work(monkeypatch):
    """Counts of codebooks fitted and images encoded."""
    counts = {"fits": 0, "rows": 0}
    learn = encoder.Encoder._learn
    aggregate = coder.aggregate

    def counting(name, function):
        return lambda *arguments: counts.update({name: counts[name] + 1}) or function(*arguments)

    monkeypatch.setattr(encoder.Encoder, "_learn", counting("fits", learn))
    monkeypatch.setattr(coder, "aggregate", counting("rows", aggregate))
    return counts


@pytest.fixture
def paths(tmp_path):
    return write_images(tmp_path, two_classes(12)[0])


@pytest.fixture
def model(tmp_path):
    return VLAD(store=tmp_path / "store", n_jobs=1, **SMALL)


def test_a_grid_encodes_once_per_fitted_encoder_and_a_second_run_not_at_all(paths, model, work):
    for _ in range(2):
        pipeline = Pipeline([("encode", model), ("svm", LinearSVM())])
        GridSearchCV(pipeline, {"svm__C": [1, 10, 100]}, cv=2).fit(paths, np.arange(12) % 2)
        assert work == {"fits": 3, "rows": 3 * 12}


def test_content_is_the_key(paths, model, work, tmp_path):
    rows = model.fit_transform(paths)
    renamed = Path(paths[0]).rename(tmp_path / "renamed.png")
    np.testing.assert_array_equal(model.set_params(n_jobs=2).transform([renamed]), rows[:1])
    assert work["rows"] == 12
    shutil.copyfile(paths[2], paths[1])
    np.testing.assert_array_equal(model.transform(paths[1:2]), rows[2:3])


def test_parameters_that_matter_miss(paths, model, work):
    for change in ({}, {"random_state": 1}, {"extractor__step": 5}, {"layouts": ("2x1",)}):
        model.set_params(**change).fit_transform(paths)
    assert work == {"fits": 3, "rows": 48}


@parameters
class Shifted(VLAD):
    shift: object = 0.0

    def _aggregator(self):
        shift = self.shift() if callable(self.shift) else self.shift
        return type(super()._aggregator())(self.words_ + shift)


def test_a_subclass_with_one_more_parameter_gets_rows_of_its_own(paths, tmp_path):
    def rows(shift):
        return model.set_params(shift=shift).transform(paths)

    model = Shifted(store=tmp_path / "store", **SMALL).fit(paths)
    assert not np.allclose(rows(0.0), rows(0.5))
    entries = FeatureStore(model.store).info()["entries"]
    np.testing.assert_array_equal(rows(lambda: 0.0), rows(0.0))
    np.testing.assert_array_equal(rows(lambda: 0.5), rows(0.5))
    assert FeatureStore(model.store).info()["entries"] == entries


def test_a_stored_fit_of_the_wrong_shape_never_reaches_the_kernels(paths, model):
    model.fit(paths)
    (entry,) = model.store.rglob("*.entry")
    store = FeatureStore(model.store)
    store.put(entry.stem, store.get(entry.stem) | {"words_": np.ones((4, 99), np.float32)})
    with pytest.raises(ValueError, match="does not fit the projection"):
        model.fit_transform(paths)


def test_an_extractor_without_a_key_is_not_stored(paths, model):
    class Own:
        extract = staticmethod(lambda image: DenseSIFT().extract(image))

    model.set_params(extractor=Own()).fit_transform(paths)
    assert FeatureStore(model.store).info()["entries"] == 0


def test_damaged_entries_are_computed_again(paths, model, work):
    rows = model.fit_transform(paths)
    for n, file in enumerate(model.store.rglob("*.entry")):
        data = file.read_bytes()
        file.write_bytes(
            [b"", data[: len(data) // 2], data[:-30] + bytes([data[-30] ^ 1]) + data[-29:]][n % 3]
        )
    np.testing.assert_array_equal(model.fit_transform(paths), rows)
    assert work == {"fits": 2, "rows": 24}


def test_work_goes_on_when_the_disk_is_full(paths, model, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
    with pytest.warns(UserWarning, match="nearly full"):
        rows = model.fit_transform(paths)
    np.testing.assert_array_equal(rows, VLAD(**SMALL).fit_transform(paths))
    assert FeatureStore(model.store).info()["entries"] == 0


def test_the_cap_holds_and_spares_other_files(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    store = FeatureStore(tmp_path, max_bytes=500_000)
    for n in range(60):
        store.put(make_key("row", n), texture(100, 100, n))
    assert 0 < store.info()["bytes"] <= 500_000
    store.prune(0)
    assert store.info()["entries"] == 0 and (tmp_path / "mine.txt").exists()


def test_pruning_spares_a_folder_that_is_no_store_and_files_that_are_not_ours(tmp_path):
    store = FeatureStore(tmp_path)
    store.put(make_key("row"), 1)
    (entry,) = tmp_path.rglob("*.entry")
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    foreign = [entry.with_name("diary.txt"), shutil.copy(entry, elsewhere)]
    foreign[0].write_text("mine")
    entry.parent.with_name("ff").symlink_to(elsewhere)
    tag = entry.parents[1] / "CACHEDIR.TAG"
    aside = tag.rename(tmp_path / "aside")
    store.prune(0)
    assert entry.exists() and not store.exists()
    aside.rename(tag)
    store.prune(0)
    assert not entry.exists() and all(map(os.path.exists, foreign))


def test_looking_at_a_folder_writes_nothing(tmp_path):
    store = FeatureStore(tmp_path)
    store.prune(0)
    assert store.get(make_key("row")) is None
    assert store.info() == {"entries": 0, "bytes": 0}
    assert not os.listdir(tmp_path)


def test_pruning_goes_by_last_use(tmp_path):
    store = FeatureStore(tmp_path)
    keys = [make_key("row", n) for n in range(3)]
    for age, key in enumerate(keys):
        store.put(key, np.zeros(1000))
        # The time of access says the opposite, and must not be believed.
        os.utime(next(tmp_path.rglob(f"{key}.entry")), (2e9 + age, 1000 + age))
    store.get(keys[0])
    store.prune(store.info()["bytes"] - 1)
    assert [store.get(key) is not None for key in keys] == [True, False, True]


def test_plain_values_come_back_and_others_are_refused(tmp_path):
    store = FeatureStore(tmp_path)
    value = {
        "turned": np.arange(6, dtype=np.float16).reshape(2, 3).T,
        0: (None, [True, np.inf, "é"], np.array(3.0), np.zeros((0, 2)), np.array(["a", "bc"])),
    }
    store.put(make_key("value"), value)
    found = store.get(make_key("value"))
    np.testing.assert_equal(found, value)
    assert found["turned"].dtype == np.float16 and found["turned"].flags.writeable
    with pytest.raises(TypeError, match="neither an array nor a plain value"):
        store.put(make_key("object"), [store])


def test_a_pickle_in_the_store_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    store = FeatureStore(tmp_path)
    key = make_key("row")
    store.put(key, 1)
    store._entries.write(key, pickle.dumps(MakesAFolder()))
    assert store.get(key) is None and not (tmp_path / "made").exists()


def test_rows_that_outgrow_the_memory_spill_to_disk(paths, model, monkeypatch):
    expected = model.fit_transform(paths)
    assert type(model.transform(paths, allocate=allocate_lean)) is np.ndarray
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    spilled = model.transform(paths, allocate=allocate_lean)
    assert isinstance(spilled, np.memmap)
    np.testing.assert_array_equal(spilled, expected)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(MemoryError, match="neither memory nor"):
        allocate_lean((100,), np.float32)


def test_a_kernel_is_compiled_again_when_its_helper_changes(tmp_path):
    header = "from subtlevision._utils.jit import inlined, kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import part\n@kernel\ndef whole(): return part()"
    )
    code = "import sys; sys.path.append(sys.argv[1]); import outer; print(outer.whole())"
    for number in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"{header}@inlined\ndef part(): return {number}")
        assert python(code, tmp_path).stdout.strip() == number


def test_four_processes_share_a_cold_store(paths, model, tmp_path):
    commands = [
        [sys.executable, "-c", ENCODE, model.store, tmp_path / f"{n}.npy", "", *paths]
        for n in range(4)
    ]
    assert [it.wait() for it in [subprocess.Popen(command, cwd=ROOT) for command in commands]] == [
        0
    ] * 4
    for n in range(4):
        np.testing.assert_array_equal(
            np.load(tmp_path / f"{n}.npy"), VLAD(**SMALL).fit_transform(paths)
        )


def test_a_killed_run_resumes(paths, model, tmp_path, work):
    assert python(ENCODE, model.store, tmp_path / "rows.npy", paths[-1], *paths).returncode == -9
    rows = model.fit_transform(paths)
    assert work == {"fits": 0, "rows": 4}
    np.testing.assert_array_equal(rows, VLAD(**SMALL).fit_transform(paths))


def test_a_fit_is_the_same_on_any_number_of_threads(paths):
    fits = []
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            fits.append(VLAD(n_jobs=threads, **SMALL).fit(paths))
    for other in fits[1:]:
        np.testing.assert_array_equal(other.components_, fits[0].components_)
        np.testing.assert_array_equal(other.words_, fits[0].words_)
