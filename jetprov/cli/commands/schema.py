"""The `schema` command."""

import json
from enum import Enum
from typing import Annotated

from typer import Argument


class Kind(str, Enum):
    inventory = "inventory"
    variables = "variables"
    playbook = "playbook"
    tasks = "tasks"
    report = "report"


def schema(
    kind: Annotated[
        Kind, Argument(help="inventory, variables (group_vars, host_vars), playbook, tasks or report.")
    ] = Kind.inventory,
) -> None:
    """Print a JSON Schema, for an editor's completion or a program that reads reports.

    Example: jetprov schema playbook > playbook.schema.json
    """
    from jetprov.authoring.schemas import SCHEMAS

    print(json.dumps(SCHEMAS[kind.value](), indent=1))
