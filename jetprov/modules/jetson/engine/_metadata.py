"""What is known of an engine that jetprov built. It lies beside the engine, on boards and in the cache."""

import hashlib
from typing import Literal

from pydantic import BaseModel, ValidationError


class Recipe(BaseModel, frozen=True):
    """Everything that an engine depends on. Boards with the same recipe share one build."""

    model: str
    flags: list[str]
    plugins: list[str]
    tensorrt: str
    module: str

    @property
    def key(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:24]


class Record(BaseModel, frozen=True):
    format: Literal[1] = 1
    recipe: Recipe
    sha256: str
    size: int
    # None for a build for the GPU, or one whose log did not say.
    loadables: int | None
    gpu_layers: list[str]


def parse_record(text: str | bytes | None) -> Record | None:
    """A record that cannot be read vouches for nothing, so its engine is built again."""
    try:
        return Record.model_validate_json(text) if text else None
    except ValidationError:
        return None
