import io
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import KFold

from subtlevision import Dataset, Frame, compare
from subtlevision.evaluation.splits import read_split
from subtlevision.evaluation.splitting import choose_split

from .helpers import texture, write_images

START = datetime(2020, 1, 1)


def split_of(images, y, cv=None, **fields):
    return choose_split(Dataset(images, y, **fields), cv)


def is_whole(labels, split):
    return not split.shares_with_training(np.asarray(labels)).any()


def resaved(image, size):
    file = io.BytesIO()
    Image.fromarray(image).resize(size).save(file, "JPEG", quality=70)
    return np.asarray(Image.open(file))


def textures(count, first=0):
    return [texture(96, 128, first + n) for n in range(count)]


@pytest.mark.parametrize("seed", range(2))
def test_groups_pairs_and_copies_stay_whole(seed):
    originals = textures(40, first=100 * seed)
    images = originals + [resaved(image, (110, 80)) for image in originals[:6]]
    y = np.arange(46) % 2
    sources = [*range(40), *range(6)]
    assert is_whole(sources, split_of(images, y))
    groups = np.random.default_rng(seed).integers(30, size=46)
    frames = [Frame(image, pair_id=n // 2) for n, image in enumerate(images)]
    split = split_of(frames, y, groups=groups)
    assert is_whole(groups, split)
    assert is_whole(np.arange(46) // 2, split)
    assert is_whole(sources, split)
    assert sorted(split.tested) == list(range(46))


def test_mirrors_stay_with_their_originals_and_the_split_says_so():
    originals = textures(20)
    split = split_of(originals + [image[:, ::-1] for image in originals], np.arange(40) % 2)
    assert is_whole(np.arange(40) % 20, split)
    assert split.description == "5-fold cross-validation, with look-alikes kept whole"
    assert split.notes[0].startswith("40 images look alike, in 20 sets")


def test_a_regressions_pairs_stay_whole():
    frames = [Frame(image, pair_id=n // 2) for n, image in enumerate(textures(30))]
    assert is_whole(np.arange(30) // 2, split_of(frames, np.arange(30) / 7))


def test_groups_are_held_out_unless_each_camera_is_to_have_a_model():
    frames = [
        Frame(texture(seed=n), camera=n % 3, pair_id=n % 3, time=START + timedelta(days=9 * n))
        for n in range(45)
    ]
    cameras = np.arange(45) % 3
    warmth = 20.0 * cameras + np.random.default_rng(0).normal(size=45)
    assert compare(["chance"], frames, warmth, cameras).score("chance")[0] > 20
    frames = [frame.with_(pair_id=None) for frame in frames]
    assert compare(["chance"], frames, warmth, cameras, per_camera=True).score("chance")[0] < 2


def test_a_copy_in_another_of_two_groups_is_not_trained_on():
    images = [*textures(11), resaved(textures(1)[0], (110, 80))]
    split = split_of(images, np.arange(12) % 2, groups=np.arange(12) // 6)
    assert is_whole([*range(11), 0], split)
    assert len(split.tested) == 12


def test_timed_images_are_split_in_blocks_of_time():
    days = [START + timedelta(days=5 * n) for n in range(80)]
    frames = [Frame(texture(seed=n), time=day) for n, day in enumerate(days)]
    for y in (np.arange(80) % 2, np.arange(80) / 3):
        assert is_whole([f"{day:%Y%m}" for day in days], split_of(frames, y))


def test_a_given_split_loses_only_true_copies_and_may_not_cut_a_group():
    originals = textures(10)
    images = [*originals, resaved(originals[3], (112, 84)), originals[4][:, ::-1]]
    data = Dataset(images, np.arange(12) % 2, is_train=np.arange(12) < 8)
    train, test = choose_split(data).folds[0]
    assert train.tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert test.tolist() == [8, 9, 10, 11]
    with pytest.raises(ValueError, match="its group is trained on"):
        choose_split(data.replace(groups=np.arange(12) // 3))


def test_test_images_without_a_look_alike_in_training_are_scored_too():
    originals = textures(40)
    brighter = [(0.8 * image + 30).astype(np.uint8) for image in originals[:20]]
    y = np.arange(60) % 2
    data = Dataset(originals + brighter, y, is_train=np.arange(60) < 20)
    result = compare(["pixels"], data)
    answers = result.predictions
    new = (answers.truth == answers.prediction)[:20].mean()
    assert result.score("pixels", "macc_without_look_alikes")[0] == pytest.approx(100 * new)
    assert result.score("pixels")[0] > 100 * new
    assert "Without look-alikes" in str(result)
    assert "look-alike in training: 20 of 40" in str(result)


def test_a_splitter_is_taken_as_it_is():
    images = textures(6) * 2
    split = split_of(images, np.arange(12) % 2, cv=KFold(2))
    assert [train.tolist() for train, _ in split.folds] == [[*range(6, 12)], [*range(6)]]
    assert "Every test image has a look-alike in training" in split.notes[-1]


def test_a_mistyped_fold_is_named_with_its_line(tmp_path):
    paths = write_images(tmp_path, [texture(seed=n) for n in range(3)])
    rows = "image,fold,side\n0.png,1,train\n1.png,1,test\n2.png,l,train\n"
    (tmp_path / "split.csv").write_text(rows)
    with pytest.raises(ValueError, match="line 4: the fold 'l' has no"):
        read_split(tmp_path / "split.csv", Dataset(paths, ["a", "b", "a"]))
