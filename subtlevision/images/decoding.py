"""From a file, a PIL image or an array to upright values, as they were stored."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from .frame import Frame, ImageError, MissingImageError
from .reduction import TRANSPOSING_ORIENTATIONS, Reduction, find_reduction, may_be_reduced
from .sharing import shared_decodes

MAX_PIXELS = 150_000_000
ORDINARY_TYPES = (np.uint8, np.bool_)
_MOST_CHANNELS = 3
_PNG_BITS_AT = 24  # bytes into the file
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PROFILED_MODES = {"L": "L", "LA": "L", "CMYK": "CMYK", "P": "RGB", "RGB": "RGB", "RGBA": "RGB"}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def stored_values(frame: Frame, least: tuple[int, int] | None = None) -> np.ndarray:
    """The cropped image in its own type: (h, w), (h, w, 3), or (h, w, 4) with alpha.

    A JPEG may come smaller, down to the (width, height) in `least`.
    """
    if least and may_be_reduced(frame) and (reduced := _decode_reduced(frame, least)) is not None:
        return reduced
    values = _checked_form(_decode(frame), frame)
    if frame.crop is None:
        return values
    left, top, right, bottom = frame.crop
    values = values[top:bottom, left:right]
    if not values.size:
        raise ImageError(f"{frame.name}: the crop {frame.crop} leaves no pixels.")
    return values


def shape_before_reduction(frame: Frame, least: tuple[int, int]) -> tuple[int, int] | None:
    """The height and width of an image that `stored_values` reduces. None for any other."""
    if not may_be_reduced(frame):
        return None
    with reading(frame.name), Image.open(frame.name) as image:
        reduction = find_reduction(image, frame, least)
    return None if reduction is None else reduction.full_shape


def is_deep(frame: Frame) -> bool:
    """Whether an image has values other than 0 to 255. A file is judged by its header."""
    if frame.path is None:
        return _decode(frame).dtype not in ORDINARY_TYPES
    with reading(frame.path), open(frame.path, "rb") as file:
        if _is_tiff(file):
            with _open_tiff(file) as tiff:
                return tiff.pages.first.dtype not in ORDINARY_TYPES
        with Image.open(file) as image:
            return _is_deep_grey(image) or _is_deep_colour_png(image, file)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file into an ImageError that names it."""
    try:
        yield
    except ImageError:
        raise
    except FileNotFoundError as error:
        raise MissingImageError(f"{path}: no such file.") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{path}: not an image in a known format.") from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"{path}: too large; the limit is {MAX_PIXELS:,} pixels.") from error
    except Exception as error:  # Decoders raise many types on damaged files.
        raise ImageError(f"{path}: cannot be read ({error}).") from error


def _decode(frame: Frame) -> np.ndarray:
    if frame.path is not None:
        with reading(frame.path), open(frame.path, "rb") as file:
            decode = _decode_tiff if _is_tiff(file) else _decode_picture
            return decode(file, frame.path)
    if isinstance(frame.source, Image.Image):
        _check_size(*frame.source.size, "A PIL image")
        return _from_pillow(ImageOps.exif_transpose(frame.source))
    if hasattr(frame.source, "__array__"):
        return np.asarray(frame.source)
    raise ImageError(f"{frame.source!r:.60} is not a path, a PIL image, an array or a Frame.")


def _decode_reduced(frame: Frame, least: tuple[int, int]) -> np.ndarray | None:
    with reading(frame.name), Image.open(frame.name) as image:
        _check_size(*image.size, frame.name)
        reduction = find_reduction(image, frame, least)
        if reduction is None:
            return None
        return shared_decodes.fetch(frame.name, reduction, partial(_draft, image, reduction))


def _draft(image: Image.Image, reduction: Reduction) -> np.ndarray:
    image.draft(None, (image.width // reduction.factor, image.height // reduction.factor))
    ImageOps.exif_transpose(image, in_place=True)
    left, top, right, bottom = reduction.crop
    return _from_pillow(image)[top:bottom, left:right]


def _checked_form(values: np.ndarray, frame: Frame) -> np.ndarray:
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if not values.size or values.ndim < 2 or values.shape[2:] not in ((), (3,), (4,)):
        raise ImageError(f"{frame.name}: an image must have shape (h, w) or (h, w, 3).")
    if values.dtype.kind not in "buif":
        raise ImageError(f"{frame.name}: pixels must be real numbers, not {values.dtype}.")
    _check_size(values.shape[1], values.shape[0], "An array")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels.")


def _decode_picture(file: Any, path: str) -> np.ndarray:
    with Image.open(file) as image:
        _check_size(*image.size, path)
        if _is_deep_colour_png(image, file):
            return _decode_deep_png(file, image.getexif().get(ExifTags.Base.Orientation))
        _rescale_transparent_colour(image, file)
        ImageOps.exif_transpose(image, in_place=True)
        return _from_pillow(image)


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _png_bits(file: Any) -> int:
    file.seek(_PNG_BITS_AT)
    return file.read(1)[0]


def _is_deep_colour_png(image: Image.Image, file: Any) -> bool:
    """Pillow would keep only the high byte. For a photograph with a profile, that is enough."""
    if image.format != "PNG" or _is_deep_grey(image):
        return False
    return _png_bits(file) == 16 and _to_srgb(image.info.get("icc_profile"), "RGB") is None


def _decode_deep_png(file: Any, orientation: int | None) -> np.ndarray:
    file.seek(0)
    values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise OSError("its pixel data is damaged")
    order = cv2.COLOR_BGRA2RGBA if values.shape[2] == 4 else cv2.COLOR_BGR2RGB
    return _upright(cv2.cvtColor(values, order), orientation)


def _upright(values: np.ndarray, orientation: int | None) -> np.ndarray:
    """Undo an EXIF orientation."""
    if orientation in TRANSPOSING_ORIENTATIONS:
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return values


def _rescale_transparent_colour(image: Image.Image, file: Any) -> None:
    """Pillow brings a PNG's pixels to 8 bits, but leaves its transparent colour as stored."""
    if image.format != "PNG" or "transparency" not in image.info:
        return
    colour = image.info["transparency"]
    white = 2 ** _png_bits(file) - 1
    if image.mode == "RGB" and white > 255:
        image.info["transparency"] = tuple(value >> 8 for value in colour)
    elif image.mode == "L" and colour <= white:
        image.info["transparency"] = colour * 255 // white


def _from_pillow(image: Image.Image) -> np.ndarray:
    if _is_deep_grey(image):  # convert() would clip it to white.
        values = np.asarray(image)
        if "transparency" in image.info:
            values = np.where(values == image.info["transparency"], 65535, values)
        return values
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        if (converted := _in_srgb(image)) is image:
            return np.asarray(rgba)
        return np.dstack([np.asarray(converted.convert("RGB")), np.asarray(rgba)[..., 3]])
    image = _in_srgb(image)
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _in_srgb(image: Image.Image) -> Image.Image:
    mode = _PROFILED_MODES.get(image.mode, "")
    transform = _to_srgb(image.info.get("icc_profile"), mode)
    if transform is None:
        return image
    converted = transform.apply(image.convert(mode))
    return converted.convert("L") if mode == "L" else converted


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the image is in sRGB already. As in a viewer, a damaged profile counts as none."""
    if not profile or not mode:
        return None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        description = ImageCms.getProfileDescription(source).casefold()
        if "srgb" in description and "linear" not in description:
            return None
        target = ImageCms.createProfile("sRGB")
        # The transform's one-pixel cache would be shared by threads.
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except OSError, ImageCms.PyCMSError:
        return None


def _is_tiff(file: io.BufferedReader) -> bool:
    return file.peek(4)[:4] in _TIFF_SIGNATURES


def _open_tiff(file: Any) -> Any:
    import tifffile  # Slow to import, and most runs meet no TIFF.

    return tifffile.TiffFile(file)


def _decode_tiff(file: Any, path: str) -> np.ndarray:
    """Pillow reads photographs and scans; tifffile reads measurements and pages of channels."""
    with _open_tiff(file) as tiff:
        first = tiff.pages.first
        _check_size(first.imagewidth, first.imagelength, path)
        # Smaller pages are previews.
        pages = [page for page in tiff.pages if page.shape == first.shape]
        if len(pages) == 1 and _is_ordinary_picture(first):
            return _decode_picture(file, path)
        count = len(pages) * (first.samplesperpixel - _has_alpha(first))
        if count > _MOST_CHANNELS:
            raise ImageError(
                f"{path}: a stack of {count} channels on {len(pages)} page(s), where up to "
                f"{_MOST_CHANNELS} can be used. Save the channels or the slice that you need."
            )
        channels = [channel for page in pages for channel in _tiff_channels(page)]
        if len(channels) == 2:
            channels.append(np.zeros_like(channels[0]))
        if len(pages) == 1 and _has_alpha(first):
            grey_or_colour = channels * 3 if len(channels) == 1 else channels
            channels = [*grey_or_colour, _tiff_planes(first)[-1]]
        return _upright(np.dstack(channels), first.tags.valueof("Orientation"))


def _is_ordinary_picture(page: Any) -> bool:
    if page.photometric.name not in ("MINISBLACK", "MINISWHITE", "RGB"):
        return True
    is_colour = page.photometric.name == "RGB"
    if page.samplesperpixel - _has_alpha(page) != (3 if is_colour else 1):
        return False
    if page.dtype in ORDINARY_TYPES:
        return True
    has_profile = _to_srgb(page.tags.valueof("InterColorProfile"), "RGB") is not None
    return is_colour and page.dtype == np.uint16 and has_profile


def _has_alpha(page: Any) -> bool:
    return bool(page.extrasamples and page.extrasamples[-1])  # 0 is "unspecified".


def _tiff_planes(page: Any) -> np.ndarray:
    values = page.asarray()
    return np.moveaxis(values, page.axes.index("S"), 0) if "S" in page.axes else values[None]


def _tiff_channels(page: Any) -> np.ndarray:
    channels = _tiff_planes(page)[: page.samplesperpixel - _has_alpha(page)]
    if page.photometric.name != "MINISWHITE":
        return channels
    if channels.dtype.kind == "u":
        return (2**page.bitspersample - 1) - channels
    return 1 - channels if channels.dtype.kind == "f" else ~channels
