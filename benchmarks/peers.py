"""The same pipeline from other libraries, as their users would write it."""

import math

import cv2
import faiss
import numpy as np
from cyvlfeat.fisher import fisher
from cyvlfeat.kmeans import kmeans_quantize
from cyvlfeat.sift import dsift
from skimage.feature import fisher_vector
from sklearn.metrics import pairwise_distances_argmin
from sklearn.mixture import GaussianMixture

from subtlevision.encodings.sift import SEVEN_SCALES

cv2.setNumThreads(1)


def sift(image, step=4, bin_size=8, window="flat", colour="grey"):
    """Positions as shares of the sides, and descriptors, from VLFeat."""
    if isinstance(image, str):
        image = cv2.imread(image, cv2.IMREAD_GRAYSCALE)
    elif colour == "grey" and image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    if len(image) > 480:
        image = cv2.resize(
            image, (image.shape[1] * 480 // len(image), 480), interpolation=cv2.INTER_AREA
        )
    image = image.astype(np.float32) / 255
    positions = []
    descriptors = []
    for scale in SEVEN_SCALES:
        size = [math.ceil(side * scale - 1e-9) for side in image.shape[1::-1]]
        if min(size) > 3 * bin_size:
            planes = cv2.split(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
            found = [
                dsift(it, step, bin_size, fast=window == "flat", float_descriptors=True)
                for it in planes
            ]
            positions.append(found[0][0][:, ::-1] / size)
            descriptors.append(
                found[0][1] if len(found) == 1 else np.hstack([it[1] for it in found])
            )
    return np.concatenate(positions), np.concatenate(descriptors)


def project(found, mean, components, whiten):
    positions, descriptors = found
    points = descriptors @ (components.T / 512) - components @ mean
    if not whiten:
        return points
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    return np.hstack([points, (positions - 0.5).astype(np.float32)])


def fishers(means, variances, weights):
    """Each peer's function from points to a Fisher vector."""
    mixture = GaussianMixture(len(means), covariance_type="diag")
    mixture.means_ = means
    mixture.covariances_ = variances
    mixture.weights_ = weights
    mixture.precisions_cholesky_ = variances**-0.5
    return {
        "VLFeat": lambda points: fisher(points, means, variances, weights, improved=True),
        "scikit-image": lambda points: fisher_vector(points, mixture, improved=True),
    }


def searches(words):
    """Each peer's function from points to their nearest words."""
    index = faiss.IndexFlatL2(words.shape[1])
    index.add(words)
    return {
        "VLFeat": lambda points: kmeans_quantize(
            points, words, algorithm="ANN" if len(words) > 1024 else "LLOYD"
        ),
        "faiss": lambda points: index.search(points, 1)[1][:, 0],
        "scikit-learn": lambda points: pairwise_distances_argmin(points, words),
    }


def vlad(points, words, found):
    from scipy.sparse import csr_array

    members = csr_array(
        (np.ones(len(points), np.float32), (found, np.arange(len(points)))),
        (len(words), len(points)),
    )
    residuals = members @ points - members.sum(axis=1)[:, None] * words
    residuals = np.sign(residuals) * np.sqrt(np.abs(residuals))
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-12
    return residuals.ravel() / np.linalg.norm(residuals)


def histogram(points, words, found):
    return np.sqrt(np.bincount(found, minlength=len(words)) / len(found))


def gmm(points, count):
    model = GaussianMixture(count, covariance_type="diag", tol=4e-3, random_state=0).fit(points)
    return model.means_, model.covariances_, model.weights_


def draw(found, count):
    """Positions and descriptors from each of several images, shuffled."""
    rng = np.random.default_rng(0)
    rows = [rng.integers(len(it[0]), size=count // len(found)) for it in found]
    order = rng.permutation(sum(map(len, rows)))
    return [np.concatenate([it[own] for it, own in zip(kind, rows)])[order] for kind in zip(*found)]


def kmeans(points, count, passes=25):
    model = faiss.Kmeans(
        points.shape[1],
        count,
        niter=passes,
        max_points_per_centroid=10**6,
        min_points_per_centroid=1,
    )
    model.train(points)
    return model.centroids
