"""Dense SIFT and its encodings."""

from .fisher import FisherVector, fisher_vector
from .quantised import VLAD, BagOfWords, vlad_vector, word_histogram
from .sift import DenseSIFT

__all__ = [
    "VLAD",
    "BagOfWords",
    "DenseSIFT",
    "FisherVector",
    "fisher_vector",
    "vlad_vector",
    "word_histogram",
]
