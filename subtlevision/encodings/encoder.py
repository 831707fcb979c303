"""The estimator that Fisher vectors, VLAD and bags of words share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils.parallel import in_threads, map_each, thread_count
from .._utils.roles import Traceable
from .._utils.validation import as_seed, check_count, check_lengths
from ..base import ImageEncoder, parameters
from ..images import Frame, as_frames
from ..store import StoreLike, as_store, estimator_key, make_key
from ._kernels.projection import Projection
from .aggregation import Aggregator
from .codebooks import fit_kmeans, fit_pca
from .coder import Coder
from .pyramid import Pyramid
from .sift import DenseSIFT
from .sources import PRECOMPUTED, Extractor, extractor_key, fixed_copy, item_key, sample_images

MAX_SAMPLED_IMAGES = 5000
_SMALLEST_SIZE = 64  # pixels; a 28 x 28 image has one descriptor, and 140 at this size
# What these two stand for is in each key: the extractor's own key, and the seed.
_KEYED_APART = ("extractor", "random_state")


def _default_extractor() -> DenseSIFT:
    return DenseSIFT(min_size=_SMALLEST_SIZE, draft=True)


@parameters
class Encoder(Traceable, ImageEncoder):
    """Images to float32 rows, through local descriptors and a codebook.

    Parameters
    ----------
    n_words : int or "auto"
        The size of the codebook. "auto" is the usual size, or fewer where the images have too few
        descriptors for it.
    extractor : object, "precomputed" or None
        Anything whose `extract(rgb)` gives `(xy, descriptors)`. To be stored it needs a
        `cache_key()`. None is `DenseSIFT(min_size=64, draft=True)`, and with "precomputed" X lists
        arrays of descriptors.
    n_components : int or None
        The dimensions that PCA keeps. None skips it.
    whiten : bool
        Whether to whiten the projected descriptors and set them to unit length.
    augment_xy : bool
        Whether to append each descriptor's position.
    layouts : sequence of str
        The levels of a spatial pyramid, each as "ROWSxCOLUMNS".
    samples_per_word : int
        How many descriptors are drawn to fit the codebook.
    """

    n_words: int | str = "auto"
    extractor: Any = None
    n_components: int | None = 100
    _: KW_ONLY
    whiten: bool = True
    augment_xy: bool = True
    layouts: Sequence[str] = ("1x1",)
    store: StoreLike = None
    n_jobs: int | None = None
    random_state: Any = 0
    samples_per_word: int = 1000

    _codebook_names: ClassVar[tuple[str, ...]]
    _usual_words: ClassVar[int] = 256
    # A codebook that fits its few descriptors too well makes training images unlike all others.
    _least_descriptors_per_word: ClassVar[int]
    # Laying a codebook out for the kernels takes as long as encoding a small image.
    _laid_out = None  # type: tuple[str, Coder] | None

    def _fit_codebook(
        self, points: np.ndarray, size: int, n_words: int, seed: int
    ) -> Sequence[np.ndarray]:
        """The arrays of `_codebook_names`, from the first `size` columns of padded rows."""
        raise NotImplementedError

    def _aggregator(self) -> Aggregator:
        raise NotImplementedError

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those such as `extractor__step` also reach the default extractor.

        Parameters
        ----------
        **params : dict
            By name.

        Returns
        -------
        self
        """
        is_nested = any(name.startswith("extractor__") for name in params)
        if is_nested and params.get("extractor", self.extractor) is None:
            params["extractor"] = _default_extractor()
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the projection and the codebook on descriptors sampled from the images.

        Returns
        -------
        self
        """
        self._check()
        frames = as_frames(X) if self.extractor == PRECOMPUTED else self._training_frames(X)
        seed = as_seed(self.random_state)
        extractor = _default_extractor() if self.extractor is None else fixed_copy(self.extractor)
        keys = map_each(partial(item_key, extractor), frames, "Reading", n_jobs=1)
        order = np.random.default_rng(seed).permutation(np.argsort(keys))[:MAX_SAMPLED_IMAGES]
        inputs = extractor_key(extractor), seed, sorted(keys)
        key = estimator_key(self, *inputs, ignore=(*_KEYED_APART, "layouts"))
        learn = partial(self._learn, extractor, [frames[index] for index in order], seed)
        fitted = as_store(self.store).fetch(key, learn)
        for name in self._fitted_names():
            setattr(self, name, fitted[name])
        self.extractor_ = extractor
        return self

    def transform(self, X: Any, allocate: Any = np.empty) -> np.ndarray:
        """Encode each image.

        Returns
        -------
        float32 ndarray of shape (n_samples, n_features_out)
            Each row has unit length.
        """
        digest = self._digest()
        key = None
        if self.store is not None and digest is not None:
            key = make_key(extractor_key(self.extractor_), digest)
        frames = as_frames(X) if self.extractor_ == PRECOMPUTED else self._frames(X)
        encode = partial(self._encode, digest)
        return as_store(self.store).rows(
            key, frames, encode, "Encoding", self.n_jobs, allocate=allocate
        )

    def trace(self, X: Any, weights: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Share a linear score out among the places of each image.

        Each entry of a row is a normalised sum over descriptors, and each descriptor gets the
        part of the entry's score that it added to that sum.

        Parameters
        ----------
        weights : sequence of n_samples ndarrays of shape (n_features_out,)
            Each image's score is the product of these with its row.

        Returns
        -------
        list of float32 ndarray of shape (160, 160)
            Each covers its whole image, and adds up to about its score.
        """
        coder = self._coder(self._digest())
        if self.extractor_ == PRECOMPUTED:
            raise ValueError(
                "An encoder of precomputed descriptors has no map: they have no places."
            )
        frames = self._frames(X)
        check_lengths(frames, weights)
        trace = partial(coder.trace, self.extractor_)
        return list(
            in_threads(lambda pair: trace(*pair), zip(frames, weights), thread_count(self.n_jobs))
        )

    def for_distances(self, rows: np.ndarray) -> np.ndarray:
        """Give the length of the words' residuals along each of a descriptor's dimensions.

        Whole rows of residuals are all but orthogonal, however alike their images are.

        Parameters
        ----------
        rows : ndarray of shape (n_samples, n_features_out)
            From `transform`.

        Returns
        -------
        ndarray of shape (n_samples, n_values)
        """
        size = self._coder(self._digest()).aggregator.size
        return np.linalg.norm(rows.reshape(len(rows), -1, size), axis=1)

    def facts(self) -> dict[str, str]:
        """Say what size the method sees.

        Returns
        -------
        dict of str to str
        """
        extractor = _default_extractor() if self.extractor is None else self.extractor
        if not isinstance(extractor, DenseSIFT):
            return {}
        return {"size": f"up to {extractor.max_height} high" if extractor.max_height else "full"}

    @property
    def _n_features_out(self) -> int:
        coder = self._coder(self._digest())
        return coder.pyramid.cell_count * coder.aggregator.length

    def __getstate__(self) -> dict[str, Any]:
        # The layout suits this processor alone.
        return {
            name: value for name, value in super().__getstate__().items() if name != "_laid_out"
        }

    def _check(self) -> None:
        if self.n_words != "auto":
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
        elif self.extractor is not None and not isinstance(self.extractor, Extractor):
            raise ValueError(
                f'extractor must have .extract or be "precomputed", not {self.extractor!r}.'
            )

    def _fitted_names(self) -> tuple[str, ...]:
        shared = "descriptor_size_", "mean_", "components_", "whitened_", "augmented_"
        return shared + self._codebook_names

    def _learn(self, extractor: Any, frames: list[Frame], seed: int) -> dict[str, Any]:
        n_words = self._usual_words if self.n_words == "auto" else int(self.n_words)
        wanted = n_words * self.samples_per_word
        descriptors, positions = sample_images(extractor, frames, wanted, seed, self.n_jobs)
        if self.n_words == "auto" and len(descriptors) < wanted:
            n_words = min(n_words, max(2, len(descriptors) // self._least_descriptors_per_word))
        if len(descriptors) < n_words:
            raise ValueError(
                f"The images give {len(descriptors)} descriptors, fewer than n_words="
                f"{n_words}: lower n_words, add images, or use a smaller step."
            )
        size = descriptors.shape[1]
        mean = components = None
        if self.n_components or self.whiten:
            mean, components = fit_pca(descriptors, self.n_components or size, self.whiten)
        projection = Projection(size, mean, components, self.whiten, self.augment_xy)
        codebook = self._fit_codebook(
            projection(descriptors, positions), projection.size, n_words, seed
        )
        values = size, mean, components, bool(self.whiten), bool(self.augment_xy), *codebook
        return dict(zip(self._fitted_names(), values, strict=True))

    def _digest(self) -> str | None:
        """What a row depends on, besides its descriptors."""
        check_is_fitted(self)
        self._check()
        fitted = [getattr(self, name) for name in self._fitted_names()]
        return estimator_key(self, fitted, ignore=_KEYED_APART)

    def _coder(self, digest: str | None) -> Coder:
        laid_out = self._laid_out
        if laid_out is not None and laid_out[0] == digest:
            return laid_out[1]
        size = self.descriptor_size_
        projection = Projection(size, self.mean_, self.components_, self.whitened_, self.augmented_)
        coder = Coder(size, projection, self._aggregator(), Pyramid(self.layouts))
        if coder.aggregator.size != projection.size:  # The kernels check no bounds.
            raise ValueError("The codebook does not fit the projection: fit the encoder again.")
        if digest is not None:
            self._laid_out = digest, coder
        return coder

    def _encode(self, digest: str | None, frames: Sequence[Frame]) -> list[np.ndarray]:
        coder = self._coder(digest)
        return [coder.encode(self.extractor_, frame) for frame in frames]


class WordEncoder(Encoder):
    """An encoder that gives each descriptor to the nearest word of a k-means codebook."""

    _codebook_names = ("words_",)

    def _fit_codebook(
        self, points: np.ndarray, size: int, n_words: int, seed: int
    ) -> Sequence[np.ndarray]:
        return [fit_kmeans(points, size, n_words, seed, self.n_jobs)]
