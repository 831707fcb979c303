"""The core that Fisher vectors, VLAD and bags of words share."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._utils.parallel import map_each
from .._utils.validation import as_seed, check_count
from ..base import ImageEstimator, parameters
from ..images import Frame, as_frames
from ..store import StoreLike, as_store, make_key
from ._kernels.products import as_rows
from ._kernels.projection import Projection, fit_pca
from .codebooks import fit_kmeans
from .pyramid import Pyramid
from .sift import DenseSIFT
from .sources import PRECOMPUTED, Tile, as_matrix, extractor_key, item_key, read_tiles, sample

MAX_SAMPLED_IMAGES = 5000
# Laying a codebook out for the kernels takes as long as encoding a small image.
_last_model: dict[str | None, tuple[Any, ...]] = {}


class Aggregator(Protocol):
    """Turns points into one vector per cell."""

    size: int  # of a point
    length: int  # of a cell's vector

    def zeros(self, regions: int) -> Sequence[np.ndarray]:
        """Empty sums, each with regions along its first axis."""

    def add(self, points: np.ndarray, regions: np.ndarray, sums: Any) -> Any:
        """Add padded rows to the sums of their regions."""

    def finish(self, sums: Sequence[np.ndarray], out: np.ndarray) -> None:
        """Write one cell's vector, before its L2 normalisation."""


def aggregate(
    aggregator: Aggregator, pyramid: Pyramid, tiles: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """One image's vector, from tiles of padded points and their positions."""
    sums = aggregator.zeros(pyramid.region_count)
    for points, positions in tiles:
        aggregator.add(points, pyramid.regions(positions), sums)
    vector = np.empty((pyramid.cell_count, aggregator.length), np.float32)
    for out, *cell_sums in zip(vector, *map(pyramid.cells, sums)):
        aggregator.finish(cell_sums, out)
    lengths = np.sqrt(np.square(vector).sum(axis=1, keepdims=True))
    vector /= np.where(lengths > 0, lengths * np.count_nonzero(lengths) ** 0.5, 1).astype("f4")
    return vector.ravel()


def encode_descriptors(aggregator: Aggregator, descriptors: Any) -> np.ndarray:
    """What the plain functions do: no projection and one cell."""
    matrix = as_matrix(descriptors, "descriptors")
    _check_size(matrix, aggregator.size)
    chunks = (matrix[start : start + 4096] for start in range(0, len(matrix), 4096))
    return aggregate(aggregator, Pyramid("1x1"), ((as_rows(chunk), chunk) for chunk in chunks))


def _check_size(descriptors: np.ndarray, expected: int) -> None:
    if descriptors.shape[1] != expected:
        raise ValueError(
            f"The descriptors have {descriptors.shape[1]} values, but the codebook was made "
            f"for {expected}."
        )


@parameters
class Encoder(TransformerMixin, ImageEstimator):
    """Images to float32 rows, through local descriptors and a codebook.

    Parameters
    ----------
    n_words : size of the codebook
    extractor : None for `DenseSIFT()`; anything whose `extract(rgb)` gives `(xy, descriptors)`;
        or "precomputed" when X lists descriptor arrays. To be stored, it needs a `cache_key()`.
    n_components : PCA dimensions, or None for no PCA
    whiten : whether to whiten the projected descriptors and set them to unit length
    augment_xy : whether to append each descriptor's position
    layouts : pyramid levels, as "ROWSxCOLUMNS"
    store : FeatureStore, path or None
    n_jobs : threads; None takes every core that the process is allowed
    random_state : seeds the sampling and the codebook
    samples_per_word : descriptors drawn to fit the codebook
    """

    n_words: int = 256
    extractor: Any = None
    n_components: int | None = 100
    whiten: bool = True
    augment_xy: bool = True
    layouts: Sequence[str] = ("1x1",)
    store: StoreLike = None
    n_jobs: int | None = None
    random_state: Any = 0
    samples_per_word: int = 1000

    _codebook_names: ClassVar[tuple[str, ...]]

    def _fit_codebook(self, points: np.ndarray, size: int, seed: int) -> Sequence[np.ndarray]:
        raise NotImplementedError

    def _aggregator(self) -> Aggregator:
        raise NotImplementedError

    def set_params(self, **params: Any) -> Self:
        nested = any(name.startswith("extractor__") for name in params)
        if nested and params.get("extractor", self.extractor) is None:
            params["extractor"] = DenseSIFT()
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the projection and the codebook on descriptors sampled from the images."""
        self._check()
        frames, seed, extractor = as_frames(X), as_seed(self.random_state), self._own_extractor()
        keys = map_each(partial(item_key, extractor), frames, "Reading", 1)
        order = np.random.default_rng(seed).permutation(np.argsort(keys))[:MAX_SAMPLED_IMAGES]
        settings = self.n_words, self.n_components, self.whiten, self.augment_xy
        key = make_key(
            extractor_key(extractor),
            self._codebook_names,
            (*settings, self.samples_per_word, seed),
            sorted(keys),
        )
        learn = partial(self._learn, extractor, [frames[index] for index in order], seed)
        self.__dict__.update(as_store(self.store).fetch(key, learn), extractor_=extractor)
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Rows of shape (n_images, length), written to `allocate(shape, dtype)`."""
        check_is_fitted(self)
        self._check()
        fitted = [getattr(self, name) for name in ("mean_", "components_", *self._codebook_names)]
        projection = self.mean_, self.components_, self.whitened_, self.augmented_
        settings = type(self).__name__, self.whitened_, self.augmented_, self.layouts
        digest = make_key(settings, fitted)
        model = _last_model.get(digest)
        if model is None:
            model = Projection(*projection), self._aggregator(), Pyramid(self.layouts)
            _last_model.clear()
            _last_model[digest] = model
        key = None if self.store is None else make_key(extractor_key(self.extractor_), digest)
        encode = partial(_encode, self.extractor_, self.descriptor_size_, *model)
        store = as_store(self.store)
        return store.rows(key, as_frames(X), encode, "Encoding", self.n_jobs, allocate=allocate)

    def _own_extractor(self) -> Any:
        """The extractor as it is now, safe from later changes to its parameters."""
        if self.extractor is None:
            return DenseSIFT()
        if hasattr(self.extractor, "loaded"):
            return self.extractor.loaded()
        return (
            copy.copy(self.extractor) if hasattr(self.extractor, "set_params") else self.extractor
        )

    def _check(self) -> None:
        check_count("n_words", self.n_words)
        check_count("samples_per_word", self.samples_per_word)
        if self.n_components is not None:
            check_count("n_components", self.n_components)
        needs_positions = Pyramid(self.layouts).region_count > 1 or self.augment_xy
        if self.extractor == PRECOMPUTED:
            if needs_positions:
                raise ValueError(
                    "Precomputed descriptors have no positions: pass augment_xy=False and "
                    'layouts=("1x1",).'
                )
        elif self.extractor is not None and not hasattr(self.extractor, "extract"):
            raise ValueError(
                f'extractor must have .extract or be "precomputed", not {self.extractor!r}.'
            )

    def _learn(self, extractor: Any, frames: list[Frame], seed: int) -> dict[str, Any]:
        share = -(-self.n_words * self.samples_per_word // len(frames))
        draw = partial(sample, extractor, count=share, seed=seed)
        drawn = sorted(map_each(draw, frames, "Sampling", self.n_jobs), key=lambda pair: pair[0])
        for _, tile in drawn:
            _check_size(tile.descriptors, drawn[0][1].descriptors.shape[1])
        descriptors, positions = map(np.concatenate, zip(*(tile for _, tile in drawn)))
        del drawn
        if len(descriptors) < self.n_words:
            raise ValueError(
                f"The images give {len(descriptors)} descriptors, fewer than n_words="
                f"{self.n_words}: lower n_words, add images, or use a smaller step."
            )
        size, mean, components = descriptors.shape[1], None, None
        if self.n_components or self.whiten:
            mean, components = fit_pca(descriptors, self.n_components or size, self.whiten)
        points = Projection(mean, components, self.whiten, self.augment_xy)(descriptors, positions)
        codebook = self._fit_codebook(
            points, (self.n_components or size) + 2 * self.augment_xy, seed
        )
        fitted: dict[str, Any] = {
            "descriptor_size_": size,
            "mean_": mean,
            "components_": components,
        }
        fitted |= {"whitened_": bool(self.whiten), "augmented_": bool(self.augment_xy)}
        return fitted | dict(zip(self._codebook_names, codebook))


class WordEncoder(Encoder):
    _codebook_names = ("words_",)

    def _fit_codebook(self, points: np.ndarray, size: int, seed: int) -> Sequence[np.ndarray]:
        return [fit_kmeans(points, size, self.n_words, seed, self.n_jobs)]


def _encode(
    extractor: Any,
    size: int,
    projection: Projection,
    aggregator: Aggregator,
    pyramid: Pyramid,
    frames: Sequence[Frame],
) -> list[np.ndarray]:
    def project(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        _check_size(tile.descriptors, size)
        return projection(*tile), tile.positions

    return [
        aggregate(aggregator, pyramid, map(project, read_tiles(extractor, frame)))
        for frame in frames
    ]
