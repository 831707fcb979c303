"""Simulated webcams, for a run without data."""

from pathlib import Path

from subtlevision.datasets import simulate_webcams
from subtlevision.store import make_key

CACHE = str(Path(__file__).parents[1] / "cache")


def simulated_webcams(cache: str, **settings: int) -> tuple[Path, Path]:
    """A webcam folder and its weather, kept beside the store."""
    folder = Path(cache, "simulated", str(make_key("webcams", settings))[:8])
    if not (folder / "webcams" / "cameras.csv").exists():  # It is written last.
        simulate_webcams(folder, **settings)
    return folder / "webcams", folder / "weather"
