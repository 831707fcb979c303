import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from subtlevision import LinearSVM, load_image
from subtlevision.encodings import (
    VLAD,
    BagOfWords,
    DenseSIFT,
    FisherVector,
    fisher_vector,
    vlad_vector,
    word_histogram,
)
from subtlevision.encodings._kernels.products import as_rows
from subtlevision.encodings._kernels.words import Words
from subtlevision.encodings.codebooks import fit_kmeans, fit_mixture

from .helpers import cosines, striped, texture, write_images

IMAGES = [texture(70, 90, seed) for seed in range(4)]
SMALL = {"n_words": 6, "n_components": 10}


def unit(values):
    return values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-30)


def root(values):
    return np.sign(values) * np.sqrt(np.abs(values))


def fisher_formula(x, means, variances, weights):
    z = (x[:, None].astype(float) - means) / np.sqrt(variances)
    q = softmax(np.log(weights) - 0.5 * (z**2 + np.log(variances)).sum(axis=2), axis=1)[..., None]
    q[q < 1e-6] = 0
    u = (q * z).sum(axis=0) / np.sqrt(weights)[:, None]
    v = (q * (z**2 - 1)).sum(axis=0) / np.sqrt(2 * weights)[:, None]
    return unit(root(np.concatenate([u, v]).ravel()))


def vlad_formula(x, words):
    nearest = ((x[:, None] - words) ** 2).sum(axis=2).argmin(axis=1)
    sums = np.array([(x[nearest == k] - word).sum(axis=0) for k, word in enumerate(words)])
    return unit(unit(root(sums)).ravel()), unit(np.sqrt(np.bincount(nearest, minlength=len(words))))


@pytest.mark.parametrize(("k", "d"), [(1, 1), (3, 16), (70, 33), (256, 80), (300, 7)])
def test_plain_functions_follow_their_formulas(k, d):
    rng = np.random.default_rng(k)
    x, means = (rng.normal(5, 1, (n, d)).astype("f4") for n in (501, k))
    variances = rng.uniform(0.5, 2, (k, d))
    weights = rng.dirichlet(np.full(k, 9))
    assert (
        cosines(
            fisher_vector(x, means, variances, weights),
            fisher_formula(x, means, variances, weights),
        )
        > 0.9999
    )
    vlad, histogram = vlad_formula(x, means)
    assert cosines(vlad_vector(x, means), vlad) > 0.9999
    np.testing.assert_allclose(word_histogram(x, means), histogram, atol=1e-6)


def test_a_pyramid_is_the_vectors_of_its_cells():
    encoder = FisherVector(layouts=("1x1", "3x1"), **SMALL).fit(IMAGES)
    xy, descriptors = DenseSIFT().extract(IMAGES[0])
    points = (descriptors - encoder.mean_) @ encoder.components_.T
    bands = xy[:, 1] * 3 // 70
    cells = [points] + [points[bands == band] for band in range(3)]
    expected = [
        fisher_formula(it, encoder.means_, encoder.variances_, encoder.weights_) for it in cells
    ]
    np.testing.assert_allclose(
        encoder.transform(IMAGES[:1])[0], np.concatenate(expected) / 2, atol=2e-3
    )


def test_whitening_and_positions():
    encoder = VLAD(**SMALL).fit(IMAGES)
    xy, descriptors = DenseSIFT().extract(IMAGES[0])
    points = np.hstack(
        [unit((descriptors - encoder.mean_) @ encoder.components_.T), xy / (90, 70) - 0.5]
    )
    assert cosines(encoder.transform(IMAGES[:1]), vlad_formula(points, encoder.words_)[0]) > 0.9999


def test_codebooks_are_as_good_as_scikit_learns():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(40, 8))[rng.integers(40, size=6000)] + rng.normal(size=(6000, 8))).astype(
        "f4"
    )
    theirs = GaussianMixture(10, covariance_type="diag", random_state=0).fit(x)
    score = theirs.score(x)
    theirs.means_, variances, theirs.weights_ = fit_mixture(as_rows(x), 8, 10)
    theirs.precisions_cholesky_ = variances**-0.5
    assert theirs.score(x) > score - 0.03
    error = ((x[:, None] - fit_kmeans(as_rows(x), 8, 30)) ** 2).sum(axis=2).min(axis=1).sum()
    assert error < 1.02 * KMeans(30, random_state=0).fit(x).inertia_


@pytest.mark.parametrize("kind", [FisherVector, VLAD, BagOfWords])
def test_threads_and_blank_images(kind):
    images = [*IMAGES, np.zeros((40, 40), np.uint8)]
    one, two = (kind(n_jobs=n, **SMALL).fit_transform(images) for n in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert np.isfinite(one).all() and one.dtype == np.float32
    assert np.isfinite(kind(**SMALL).fit_transform(images[-1:] * 3)).all()


def test_precomputed_descriptors_and_nested_parameters():
    descriptors = [DenseSIFT(step=9).extract(image)[1] for image in IMAGES]
    given = FisherVector(extractor="precomputed", **SMALL).fit(descriptors)
    extracted = FisherVector(**SMALL).set_params(extractor__step=9).fit(IMAGES)
    for model, X in ((given, descriptors), (extracted, IMAGES)):
        points = (descriptors[0] - model.mean_) @ model.components_.T
        expected = fisher_formula(points, model.means_, model.variances_, model.weights_)
        assert cosines(model.transform(X[:1]), expected) > 0.9999


def test_too_few_descriptors_names_the_remedy():
    with pytest.raises(ValueError, match="lower n_words"):
        BagOfWords(4096).fit(IMAGES[:1])


@pytest.mark.parametrize("size", [(48, 56), (28, 28)])
@pytest.mark.parametrize("kind", [FisherVector, VLAD, BagOfWords])
def test_twenty_small_images_are_enough(kind, size):
    labels = np.arange(40) % 2
    images = [striped(label, n, *size) for n, label in enumerate(labels)]
    images[0] = images[0][:9, :9]
    model = make_pipeline(kind(), LinearSVM()).fit(images[:20], labels[:20])
    assert model.score(images[20:], labels[20:]) >= 0.95


def test_a_large_jpeg_is_decoded_small_and_gives_nearly_the_same_row(tmp_path):
    (path,) = write_images(tmp_path, [texture(400, 480)], ["large.jpg"])
    encoder = FisherVector(**SMALL).set_params(extractor__max_height=64).fit([path, *IMAGES])
    drafted, exact = encoder.transform([path, load_image(path)])
    assert cosines(drafted, exact) > 0.95 and not np.array_equal(drafted, exact)
    encoder.set_params(extractor__draft=False).fit(IMAGES)
    np.testing.assert_array_equal(*encoder.transform([path, load_image(path)]))


def test_enough_descriptors_get_the_usual_codebook():
    images = [texture(240, 320, seed) for seed in range(2)]
    assert VLAD(n_components=4, samples_per_word=10).fit(images).words_.shape == (256, 6)


def test_memory_does_not_grow_with_the_images():
    encoder = BagOfWords(n_jobs=1, **SMALL).fit(IMAGES)
    peaks = []
    for count in (1, 10, 100):
        tracemalloc.start()
        encoder.transform([texture(120, 160)] * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("decay", [1, 0.985, 0.97, 0.9])
def test_a_large_codebook_finds_nearly_every_nearest_word(decay):
    rng = np.random.default_rng(0)
    spreads = rng.permutation(decay ** np.arange(0, 104, 4)).repeat(4)[:102]
    words, points = ((3 + spreads * rng.normal(size=(n, 102))).astype("f4") for n in (2100, 4000))
    search = Words(words)
    nearest = pairwise_distances_argmin(points.astype(float), words.astype(float))
    assert np.mean(search.nearest(as_rows(points)) == nearest) >= (0.9995 if decay == 1 else 0.995)
    np.testing.assert_array_equal(search.nearest(as_rows(words)), np.arange(2100))
    np.testing.assert_array_equal(
        search.nearest(as_rows(points[5:50])), search.nearest(as_rows(points))[5:50]
    )


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")
@pytest.mark.parametrize("scale", [1e-30, 1e19, 1e30])
def test_a_search_that_overflows_still_names_a_word(scale):
    rng = np.random.default_rng(0)
    points = as_rows(scale * rng.normal(size=(50, 20)))
    for words in (rng.normal(size=(5, 20)), points[:5, :20]):
        assert set(Words(words).nearest(points)) <= set(range(5))
