"""What the owner has chosen on purpose, by a variable or by a task of their own. Rules leave that alone."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jetprov.report.model import TaskReport

VARIABLES = (
    "jetson_packages",
    "jetson_power_mode",
    "jetson_clocks",
    "jetson_l4t",
    "jetson_bsp_pin",
    "jetson_docker",
)


def is_false(value: object) -> bool:
    """`-e jetson_clocks=false` gives text."""
    return str(value).strip().lower() in ("false", "no", "off", "0", "n", "f")


def declaration(variables: Iterable[tuple[str, Any]], tasks: Iterable[TaskReport]) -> dict[str, Any]:
    """Under the names of the variables, whichever way it was declared. The last choice counts."""
    declared: dict[str, Any] = {}
    packages: dict[str, Any] = {}
    for name, value in (*variables, *(pair for task in tasks for pair in _of_task(task))):
        if name != "jetson_packages":
            declared[name] = value
        elif isinstance(value, Mapping):
            packages |= {str(package).lower(): version for package, version in value.items()}
    return {**declared, "jetson_packages": packages}


def _of_task(task: TaskReport) -> Iterator[tuple[str, Any]]:
    items = [value for value in task.after.values() if isinstance(value, Mapping)]
    for wanted in items or [task.after]:
        if task.module == "jetson_bsp":
            yield "jetson_packages", wanted
        elif task.module == "jetson_docker" and task.status != "skipped":
            yield "jetson_docker", wanted
        elif task.module == "jetson_power":
            if "mode" in wanted:
                yield "jetson_power_mode", wanted["mode"]
            if "locked_at_boot" in wanted:
                yield "jetson_clocks", wanted["locked_at_boot"]
