"""Time every feature beside its peers, in one run, and print a Markdown table."""

import argparse
import os
from importlib import import_module

SUITES = {
    "sift": "classical",
    "encodings": "classical",
    "functions": "classical",
    "codebooks": "fitting",
    "heads": "fitting",
    "store": "workflows",
    "interfaces": "workflows",
    "experiment": "workflows",
    "scenes": "workflows",
    "commands": "commands",
    "networks": "networks",
    "training": "networks",
    "gpu": "gpu",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
parser.add_argument("--image", help="a photograph (default: scikit-learn's china.jpg)")
parser.add_argument("--scenes", metavar="DIR", help="Scene-15, for the suite scenes")
parser.add_argument("--share", type=float, default=1, help="of Scene-15's images and samples")
parser.add_argument("--webcams", metavar="DIR", help="for the suite training (default: simulated)")
parser.add_argument("--epochs", type=int, default=3, help="for the suite training")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"there is no suite {min(unknown)}")

# One thread each, and BLAS on its best kernel: both are settled when numpy is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", SUBTLEVISION_PROGRESS="0")
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

print("| Case | Ours | Peak MB | Peers, with their time over ours | Floor |\n|---|--:|--:|---|--:|")
for suite in arguments.suites or SUITES:
    for case in getattr(import_module(f"benchmarks.{SUITES[suite]}"), suite)(arguments):
        print(case.row(), flush=True)
