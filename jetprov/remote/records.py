"""Named records that a board keeps for every controller. The agent stores each with a format version."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from jetprov.remote.reads import Read
from jetprov.remote.session import Request

RecordT = TypeVar("RecordT", bound=BaseModel)


@dataclass(frozen=True)
class ReadRecord(Read[RecordT]):
    """A board that has no such record gives the model's defaults."""

    name: str
    model: type[RecordT]

    def request(self) -> Request:
        return {"verb": "read_record", "name": self.name}

    def parse(self, value: Any) -> RecordT:
        return self.model.model_validate(value or {})


def write_request(name: str, record: BaseModel) -> Request:
    return {"verb": "write_record", "name": name, "record": record.model_dump(mode="json")}
