"""Dense SIFT and the encodings: one thread, no store."""

from functools import cache, partial

import numpy as np

from subtlevision.encodings import (
    VLAD,
    BagOfWords,
    DenseSIFT,
    FisherVector,
    fisher_vector,
    vlad_vector,
    word_histogram,
)

from . import peers
from .images import as_files, crops, photograph
from .timing import Case


@cache
def fitted(kind, n_words):
    encoder = kind(n_words, samples_per_word=50 if n_words > 256 else 300).fit(crops(8, 640, 480))
    encoder.transform(crops(1, 64, 64))
    return encoder


def sift(arguments):
    photo = photograph(arguments)
    size = partial(photograph, arguments)
    (large,) = as_files([size(4000, 3000)], "large")
    DenseSIFT(colour="rgb").extract(photo)
    cases = {
        "640x480": (photo, {}),
        "64x64": (size(64, 64), {}),
        "4000x480 panorama": (size(4000, 480), {}),
        "12-megapixel JPEG": (large, {}),
        "step 3, bin 4": (photo, {"step": 3, "bin_size": 4}),
        "step 5, bin 6": (photo, {"step": 5, "bin_size": 6}),
        "step 16, bin 12": (photo, {"step": 16, "bin_size": 12}),
        "Gaussian window": (photo, {"window": "gaussian"}),
        "RGB": (photo, {"colour": "rgb"}),
    }
    for name, (image, options) in cases.items():
        ours = partial(DenseSIFT(**options).extract, image)
        theirs = partial(peers.sift, image, **options)
        yield Case(f"Dense SIFT, {name}", ours, {"VLFeat": theirs})
    yield Case(
        "Dense SIFT, 12-megapixel JPEG, `draft` as in the encoders",
        partial(DenseSIFT(draft=True).extract, large),
        {"VLFeat": partial(peers.sift, large)},
    )


def finishers(encoder):
    """Each peer's function from points to the encoder's vector."""
    if isinstance(encoder, FisherVector):
        return peers.fishers(encoder.means_, encoder.variances_, encoder.weights_)
    finish = peers.vlad if isinstance(encoder, VLAD) else peers.histogram
    words = encoder.words_
    return {
        name: lambda points, search=search: finish(points, words, search(points))
        for name, search in peers.searches(words).items()
    }


def points_of(encoder, image):
    return peers.project(peers.sift(image), encoder.mean_, encoder.components_, encoder.whiten)


def products(encoder, count, projected):
    """The encoder's matrix products alone, in float32 BLAS."""
    size = encoder.n_components + 2 * encoder.augment_xy
    is_fisher = isinstance(encoder, FisherVector)
    shapes = [(size * (1 + is_fisher), encoder.n_words)] + [(128, encoder.n_components)] * projected
    operands = [
        (np.ones((1024, a), "f4"), np.ones((a, b), "f4"), np.ones((1024, b), "f4"))
        for a, b in shapes
    ]
    return lambda: [
        np.matmul(a, b, out=out) for a, b, out in operands for _ in range(round(count / 1024))
    ]


def encoding_case(name, encoder, images, floor=False):
    def theirs(finish):
        return [finish(points_of(encoder, image)) for image in images]

    others = {peer: partial(theirs, finish) for peer, finish in finishers(encoder).items()}
    least = products(encoder, len(points_of(encoder, images[0])), True) if floor else None
    return Case(name, partial(encoder.transform, images), others, least)


def encodings(arguments):
    photo = [photograph(arguments)]
    fisher = fitted(FisherVector, 256)
    for kind, sizes in (
        (FisherVector, (256, 16, 1024)),
        (VLAD, (256, 16)),
        (BagOfWords, (4096, 256)),
    ):
        for words in sizes:
            yield encoding_case(
                f"Image to {kind.__name__}, {words} words", fitted(kind, words), photo, True
            )
    pyramid = FisherVector()
    vars(pyramid).update(vars(fisher), layouts=("1x1", "3x1"))
    pyramid.transform(photo)
    yield Case(
        "Image to FisherVector, pyramid",
        partial(pyramid.transform, photo),
        {"no pyramid": partial(fisher.transform, photo)},
    )
    large = as_files([photograph(arguments, 4000, 3000)], "large")
    yield encoding_case("FisherVector, 12-megapixel JPEG", fisher, large)
    yield encoding_case(
        "FisherVector, 4000x480 panorama", fisher, [photograph(arguments, 4000, 480)]
    )
    for count in (1, 100, 10_000):
        case = encoding_case(f"FisherVector, {count:,} of 64x64", fisher, crops(count, 64, 64))
        yield case
    for kind, words in ((VLAD, 256), (BagOfWords, 4096)):
        for count in (1, 100):
            yield encoding_case(
                f"{kind.__name__}, {count} of 64x64", fitted(kind, words), crops(count, 64, 64)
            )
    two = FisherVector()
    vars(two).update(vars(fisher), n_jobs=2)
    yield Case(
        "FisherVector, 20 images, two threads",
        partial(two.transform, photo * 20),
        {"one thread": partial(fisher.transform, photo * 20)},
    )


def functions(arguments):
    fisher = fitted(FisherVector, 256)
    vlad = fitted(VLAD, 256)
    bag = fitted(BagOfWords, 4096)
    for function, encoder, codebook in (
        (fisher_vector, fisher, (fisher.means_, fisher.variances_, fisher.weights_)),
        (vlad_vector, vlad, (vlad.words_,)),
        (word_histogram, bag, (bag.words_,)),
    ):
        points = points_of(encoder, photograph(arguments))
        others = {peer: partial(finish, points) for peer, finish in finishers(encoder).items()}
        function(points[:9], *codebook)
        yield Case(
            f"`{function.__name__}`",
            partial(function, points, *codebook),
            others,
            products(encoder, len(points), False),
        )
