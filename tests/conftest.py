import pytest

from subtlevision.cli import main
from subtlevision.datasets import simulate_webcams

from .helpers import striped, write_images


@pytest.fixture(scope="session")
def cameras(tmp_path_factory):
    """Three simulated webcams, the last for testing, and their weather. Do not change them."""
    folder = tmp_path_factory.mktemp("cameras")
    return simulate_webcams(folder, 3, 16, (64, 48), every=30, n_test_cameras=1, hours=(10, 11))


@pytest.fixture
def class_folders(tmp_path):
    images = [striped(n % 2, n) for n in range(20)]
    write_images(
        tmp_path / "data", images, [f"{('rows', 'columns')[n % 2]}/{n}.png" for n in range(20)]
    )
    return tmp_path / "data"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder; gives its output, or its messages if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        code = main([str(word) for word in words])
        out, run.messages = capsys.readouterr()
        assert code == status, run.messages
        return run.messages if status else out

    return run
