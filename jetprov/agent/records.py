"""Named records that a board keeps for every controller, beside its journal."""

import os
from typing import Optional

from .common import Request
from .journal import Record, home, load, make_private, store


def _path(request: Request) -> str:
    return os.path.join(home(), "records", request["name"] + ".json")


def read(request: Request) -> Optional[Record]:
    return load(_path(request))


def write(request: Request) -> None:
    make_private(os.path.dirname(_path(request)))
    store(_path(request), request["record"])
