"""Time and peak memory of Table 3's classical columns at a share of the paper's size."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from subtlevision.datasets import simulate_webcams

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--days", type=int, default=51, help="for each of 128 cameras; 51 gives 13,056 frames"
)
days = parser.parse_args().days
with tempfile.TemporaryDirectory() as folder:
    webcams, _ = simulate_webcams(folder, 128, days, (640, 480), n_test_cameras=24, hours=())
    script = Path(__file__).parents[1] / "experiments" / "table3.py"
    start = time.perf_counter()
    options = [
        "--data",
        webcams,
        "--methods",
        "fv-sp,fv,vlad-aug,bovw-aug",
        "--cache",
        folder,
        "--out",
        folder,
    ]
    subprocess.run([sys.executable, script, *options], check=True, stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{256 * days:,} frames: {(time.perf_counter() - start) / 60:.1f} min, {peak:.1f} GB")
