"""`subtlevision methods`."""

from argparse import Namespace

from ..methods import METHODS
from ..reporting.tables import aligned
from ..tasks import TASKS

_MORE = """Any backbone is a method too, such as resnet18 or timm/resnet18.a1_in1k, and so are two
encoders together, such as fv+dinov2. Networks need the deep extra: pip install '.[deep]'."""


def main(arguments: Namespace) -> None:
    """List the registered methods."""
    rows = [["Method", "Tasks", "By default", "What it is"]]
    for method in METHODS.values():
        name = f"{method.name}, {method.alias}" if method.alias else method.name
        tasks = "all" if set(method.tasks) == set(TASKS) else ", ".join(method.tasks)
        rows.append([name, tasks, method.role.value if method.role else "", method.summary])
    print(f"{aligned(rows)}\n\n{_MORE}")
