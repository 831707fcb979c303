from datetime import UTC, datetime

import numpy as np
import pytest

from subtlevision.datasets import load_csv, load_data, load_folders
from subtlevision.images import time_in_name

from .helpers import texture, write_images

CLEAN = "image,label,time\na/1.png,1.5,2020-01-31 14:30\na/2.png,-2.25,2020-02-01 09:00\n"
SAVED = [
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Image;LABEL;Time\na/1.png;1,5;31.01.2020 14:30\na/2.png;-2,25;01.02.2020 09:00",
    "My photos\n\n image \t label \t time \na\\1.png\t1.5\t1/31/2020 2:30 PM\n\t\t\n"
    "A\\2.PNG\t−2.25\t2/1/20 9:00 AM\n",
    'sep=,\nFile Name,Label,Date,Time,\nC:\\pics\\a\\1.png,"1,5",31 Jan 2020,14:30,\n'
    'a/2.png,"-2,25","Feb 1, 2020",9:00,\n',
    "image|label|time\na/1.png|1.5|43861.6041667\na/2.png|-2.25e0|2020/02/01 09:00\n",
]


def load(tmp_path, text, **options):
    write_images(tmp_path, [texture()] * 2, ["a/1.png", "a/2.png"])
    (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_csv(tmp_path / "labels.csv", **options)


@pytest.mark.parametrize("text", [CLEAN, *SAVED])
def test_tables_as_people_save_them(tmp_path, text):
    data = load(tmp_path, text)
    assert data.task == "regress" and data.target.tolist() == [1.5, -2.25]
    assert [it.path for it in data.images] == [
        str(tmp_path / "a" / name) for name in ("1.png", "2.png")
    ]
    assert [it.time for it in data.images] == [
        datetime(2020, 1, 31, 14, 30),
        datetime(2020, 2, 1, 9),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label,time\na,x,01/02/2020\n", "line 2.*day first or month first"),
        ("image,label,time\na,x,14:30\n", "line 2.*not a date"),
        ('image,label\na,"1,234"\n', "line 2.*comma"),
        ("image,label\na,1.5\nb,1,5\n", "line 3.*3 cells"),
        ("image,label\na,1.5\nb,2.5\nc,warm\n", "line 4.*'warm' is not a number"),
        ("image,label\na,1.5\nb,2.5\nc,-9999\n", "line 4.*missing"),
        ("image,label\na,\n", "line 2.*empty"),
        ("image,label,split\na,x,maybe\n", "line 2.*train or test"),
        ("image,wing::red\na,2\n", "line 2.*1, 0 or empty"),
        ("picture,kind\na,b\n", "no header row"),
        ("image,label\n", "no rows"),
        ("image,label\né,a\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"labels.csv.*{message}"):
        load(tmp_path, text)


def test_the_task_is_told_from_the_labels(tmp_path):
    data = load(tmp_path, "image,label,group\na,Dawn,X\nb,dawn ,x\nc,NA,y\n")
    assert (data.task, data.target.tolist(), data.groups.tolist()) == (
        "classify",
        ["Dawn", "Dawn", "NA"],
        ["X", "X", "y"],
    )
    codes = "image,label\n" + "".join(f"{n},{n % 2}\n" for n in range(8))
    assert (load(tmp_path, codes).task, load(tmp_path, codes, task="regress").task) == (
        "classify",
        "regress",
    )
    data = load(tmp_path, "image,Wing::red,bill :: long\na,1,\nb,-1,YES\n")
    assert data.attributes == [("wing", "red"), ("bill", "long")]
    np.testing.assert_array_equal(data.target, [[1, np.nan], [0, 1]])


def test_folders_with_clutter(tmp_path):
    names = [
        "Train/cat/1.JPG",
        "Train/dog/deep/2.png",
        "test/Cat/3.png",
        "Train/cat/._1.png",
        "Train/.hidden/4.png",
    ]
    write_images(tmp_path, [texture()] * 5, names)
    for name in (".DS_Store", "Train/cat/Thumbs.db", "Train/cat/notes.txt"):
        (tmp_path / name).write_text("x")
    data = load_folders(tmp_path)
    assert data.target.tolist() == ["cat", "dog", "cat"] and data.is_train.tolist() == [
        True,
        True,
        False,
    ]
    with pytest.raises(ValueError, match="Put each class in a folder"):
        load_data(tmp_path / "test" / "Cat")


@pytest.mark.parametrize(
    "name",
    [
        "20170105_143000",
        "site_2017_01_05_143000",
        "2017-01-05 14-30-00",
        "201701051430",
        "katkam-20170105143000",
        "Shot 2017-01-05 at 2.30.00 PM",
    ],
)
def test_times_in_names(name):
    assert time_in_name(f"{name}.jpg") == datetime(2017, 1, 5, 14, 30)


def test_names_in_utc_and_names_without_a_time():
    assert time_in_name("20260707T012658Z.jpg") == datetime(2026, 7, 7, 1, 26, 58, tzinfo=UTC)
    assert time_in_name("IMG_20171399.jpg", or_date=True) is None
