"""When an image was taken, from its name or its EXIF."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from PIL import ExifTags, Image

from .decoding import reading
from .frame import ImageError

_IN_NAME = re.compile(
    r"""
    (?<!\d) (?P<year>(?:19|20)\d\d) (?P<mark>[-_.]?) (?P<month>\d\d) (?P=mark) (?P<day>\d\d)
    (?:
        (?:[-_T.\ ]{0,2}|\ at\ ) (?P<hour>\d\d|\d(?=[.:])) [-_.:h]? (?P<minute>\d\d)
        (?:[-_.:m]? (?P<second>\d\d) (?:\d{3})?)?
        (?:\ ?(?P<half>[AP]M))? (?P<utc>Z?)
    )?
    (?!\d)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTime, ExifTags.Base.OffsetTime),
)


def time_in_name(path: str | os.PathLike, or_date: bool = False) -> datetime | None:
    """The time in a file's name: naive, or in UTC if it ends in Z. With `or_date`, a date will do.

    >>> print(time_in_name("site_2017_01_05_143012.jpg"))
    2017-01-05 14:30:12
    """
    for found in _IN_NAME.finditer(Path(path).stem):
        if found["hour"] is None and not or_date:
            continue
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
        try:
            return datetime(
                year=int(found["year"]),
                month=int(found["month"]),
                day=int(found["day"]),
                hour=hour,
                minute=int(found["minute"] or 0),
                second=int(found["second"] or 0),
                tzinfo=UTC if found["utc"] else None,
            )
        except ValueError:
            continue
    return None


def time_in_exif(path: str | os.PathLike) -> datetime | None:
    """The time in a file's EXIF, with its offset from UTC if it has one. Nothing is decoded."""
    try:
        with reading(os.fspath(path)), Image.open(path) as image:
            if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it.
                return None
            exif = image.getexif()
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    except ImageError:
        return None
    for time_tag, offset_tag in _EXIF_TIMES:
        stamp = str(tags.get(time_tag, "")).strip("\0 ")
        offset = str(tags.get(offset_tag, "")).strip("\0 :")
        try:
            return datetime.strptime(stamp + offset, "%Y:%m:%d %H:%M:%S" + ("%z" if offset else ""))
        except ValueError:
            continue
    return None
