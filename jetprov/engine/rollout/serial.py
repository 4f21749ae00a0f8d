"""Ansible's `serial` and `max_fail_percentage`, and the failure budget of a whole run."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PlainValidator

from jetprov.parsing.arguments import Arguments, OneOrMany, validate
from jetprov.parsing.values import Map, source_text
from jetprov.playbook.model import Play
from jetprov.templating.scope import Scope


@dataclass(frozen=True)
class Amount:
    """A number of boards, or a percentage of them."""

    number: float
    is_percentage: bool

    @classmethod
    def parse(cls, value: object) -> "Amount":
        match = re.fullmatch(r"(\d{1,9})|(\d{1,3}(?:\.\d+)?) ?%", source_text(value).strip())
        if not match:
            raise ValueError("give a whole number of boards, or a percentage such as 25%")
        return cls(float(match[1] or match[2]), not match[1])

    def of(self, total: int) -> float:
        return self.number * total / 100 if self.is_percentage else self.number


class Batching(Arguments):
    serial: OneOrMany[Annotated[Amount, PlainValidator(Amount.parse)]]
    max_fail_percentage: float | None = Field(ge=0, le=100)

    def size(self, batch_number: int, total: int) -> int:
        """The last size of the list goes on. Zero means all."""
        amount = self.serial[min(batch_number, len(self.serial) - 1)] if self.serial else None
        return max(int(amount.of(total)), 1) if amount and amount.number else total


def batching_of(play: Play, scope: Scope) -> Batching:
    written = Map({"serial": play.serial, "max_fail_percentage": play.max_fail_percentage})
    return validate(Batching, scope.render(written), origin=play.origin, what="play")
