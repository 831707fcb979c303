import os
from datetime import UTC, datetime
from unittest.mock import Mock

import numpy as np
import pytest

from subtlevision.datasets import load_csv, load_data, read_images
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


def rows(header, *columns):
    """A table in which each row has an image of its own."""
    lines = [",".join(map(str, (f"{row}.png", *cells))) for row, cells in enumerate(zip(*columns))]
    return "\n".join([f"image,{header}", *lines])


@pytest.mark.parametrize("labels", [["01", "02", "007"] * 4, ["1.0", "2.0"] * 4, ["+1", "-1"] * 4])
def test_labels_keep_their_digits(tmp_path, labels):
    data = load(tmp_path, rows("label", labels))
    assert data.task == "classify" and data.target.tolist() == labels


def test_an_accent_is_one_spelling_however_it_is_stored(tmp_path):
    assert set(load(tmp_path, rows("label", ["caf\u00e9", "cafe\u0301"] * 5)).target) == {"café"}


def test_a_stray_case_is_merged_and_common_ones_are_asked(tmp_path):
    data = load(tmp_path, rows("label", ["deer"] + ["Deer"] * 20 + ["Fox"]))
    assert set(data.target) == {"Deer", "Fox"} and "'deer' into 'Deer'" in data.notes[1]
    genotypes = rows("label", ["AA", "Aa", "aa"] * 5)
    with pytest.raises(ValueError, match="'AA' \\(5\\).*--label-case"):
        load(tmp_path, genotypes)
    assert set(load(tmp_path, genotypes, label_case="keep").target) == {"AA", "Aa", "aa"}
    assert set(load(tmp_path, genotypes, label_case="merge").target) == {"AA"}
    in_folders = "image,label\nB/1,B\nB/2,B\nb/3,b\nb/4,b"
    assert set(load(tmp_path, in_folders).target) == {"B", "b"}


def test_two_possible_labels_are_asked(tmp_path):
    table = rows("Flag,Species,Temperature", ["no"] * 2, ["deer", "fox"], [4, 5])
    with pytest.raises(ValueError, match="which of Species, Temperature.*--label-column"):
        load(tmp_path, table)
    data = load(tmp_path, table, label_column="species")
    assert data.target.tolist() == ["deer", "fox"]
    assert data.notes == ["Columns taken: image, Species (label). Left: Flag, Temperature."]
    with pytest.raises(ValueError, match="no column 'kind' for --label-column"):
        load(tmp_path, table, label_column="kind")


@pytest.mark.parametrize("title", ["patient_id", "PatientID", "Subject", "site"])
def test_a_subject_is_a_group(tmp_path, title):
    table = rows(f"diagnosis,{title}", "abab", "ppqq")
    data = load(tmp_path, table)
    assert data.groups.tolist() == [frame.group for frame in data.images] == list("ppqq")
    assert load(tmp_path, table, label_column="diagnosis", group_column="none").groups is None


def test_two_possible_groups_are_asked(tmp_path):
    table = rows("label,site,patient", "abab", "xxyy", "pqrr")
    with pytest.raises(ValueError, match="which of site, patient.*--group-column"):
        load(tmp_path, table)
    assert load(tmp_path, table, group_column="Patient").groups.tolist() == list("pqrr")


def test_another_image_column(tmp_path):
    data = load(tmp_path, "id,Photo,label\n7,a/2.png,x\n", image_column="photo")
    assert data.images[0].path == str(tmp_path / "a" / "2.png")


def test_conflicting_rows_are_listed(tmp_path):
    with pytest.raises(ValueError, match=r"differ in their label: .*1.png \(lines 2, 4\)"):
        load(tmp_path, "image,label\na/1.png,x\na/2.png,y\nA/1.PNG,y\n")
    assert len(load(tmp_path, "image,wing::red\na/1.png,\na/1.png,\na/2.png,1\n")) == 3


def test_kaggles_layout(tmp_path):
    names = [f"{side}_images/0{number}.jpg" for side in ("train", "test") for number in (1, 2)]
    paths = write_images(tmp_path, [texture()] * 4, names)
    for name in ("train.csv", "other.csv"):
        (tmp_path / name).write_text("id_code,diagnosis\n01,0\n02,1\n")
    (tmp_path / "test.csv").write_text("id_code\n01\n02\n")
    assert [frame.path for frame in load_data(tmp_path / "train.csv").images] == paths[:2]
    assert [frame.path for frame in read_images([tmp_path / "test.csv"]).frames] == paths[2:]
    with pytest.raises(ValueError, match="line 2: '01' could be.*--image-folder"):
        load_data(tmp_path / "other.csv")
    data = load_data(tmp_path / "other.csv", image_folder=tmp_path / "test_images")
    assert [frame.path for frame in data.images] == paths[2:]


def test_many_missing_files_cost_one_listing_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "labels.csv").write_text(rows("label", "ab" * 500))
    listings = Mock(wraps=os.listdir)
    monkeypatch.setattr(os, "listdir", listings)
    with pytest.raises(FileNotFoundError, match="1,000 missing files: .*2.png and 997 more"):
        load_data(tmp_path / "labels.csv")
    assert listings.call_count == 1
    assert len(load_data(tmp_path / "labels.csv", allow_missing=True)) == 1000


def test_prediction_reads_a_table_as_training_does(tmp_path):
    data = load(tmp_path, "image,label,camera,time\na/1.png,1,x,2020-01-31\na/2.png,2,y,2020-02-01")
    found = read_images([tmp_path / "labels.csv"])
    assert [vars(frame) for frame in found.frames] == [vars(frame) for frame in data.images]
    assert found.files == data.files and found.files[0] == str(tmp_path / "labels.csv")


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
