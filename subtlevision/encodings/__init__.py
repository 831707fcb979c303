"""Dense SIFT and its encodings."""

from .bag_of_words import BagOfWords, word_histogram
from .fisher import FisherVector, fisher_vector
from .sift import DenseSIFT
from .vlad import VLAD, vlad_vector

__all__ = [
    "VLAD",
    "BagOfWords",
    "DenseSIFT",
    "FisherVector",
    "fisher_vector",
    "vlad_vector",
    "word_histogram",
]
