"""The arguments of `pip`, as Ansible spells them."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from jetprov.argument_types import AnyPath, CommandLine
from jetprov.modules.util.config_file import QUOTES_CLOSED, Line
from jetprov.parsing.arguments import Arguments, OneOrMany, Version

# A comma before a comparison belongs to the version: `a>1,<2,b` is two packages.
_BETWEEN_PACKAGES = re.compile(r",(?!\s*[<>=!~])(?![^\[]*\])")


class PipArguments(Arguments):
    name: OneOrMany[Line] = Field(
        [], description="Requirements such as `numpy<2`, paths on the board, or URLs."
    )
    version: Version | None = Field(None, description="The version of the one package in `name`.")
    requirements: AnyPath | None = Field(None, description="A requirements file on the board.")
    state: Literal["present", "absent", "latest", "forcereinstall"] = Field(
        "present", description="How they should be."
    )
    executable: AnyPath | None = Field(None, description="The pip to run, instead of `python3 -m pip`.")
    virtualenv: AnyPath | None = Field(
        None, description="An environment to install into. It is made if it is missing."
    )
    virtualenv_command: Annotated[CommandLine, QUOTES_CLOSED] = Field(
        "virtualenv", description="What makes it, such as `python3 -m venv`."
    )
    virtualenv_python: AnyPath | None = Field(None, description="The Python that `virtualenv` gives it.")
    virtualenv_site_packages: bool = Field(
        False, description="A new one sees the system's packages, such as TensorRT."
    )
    extra_args: Annotated[str, QUOTES_CLOSED] = Field("", description="More for `pip install`.")
    editable: bool = Field(False, description="Install with `-e`.")
    chdir: AnyPath | None = Field(None, description="The folder to run in.")
    break_system_packages: bool = Field(
        False, description="Install beside the system's packages where pip objects."
    )

    @field_validator("name")
    @classmethod
    def _one_to_an_item(cls, value: list[str]) -> list[str]:
        names = [name.strip() for text in value for name in _BETWEEN_PACKAGES.split(text)]
        if any(name.startswith("-") for name in names):
            raise ValueError("options go in 'extra_args'")
        return list(filter(None, names))

    @model_validator(mode="after")
    def _is_consistent(self) -> "PipArguments":
        if ("name" in self.model_fields_set) == bool(self.requirements):
            raise ValueError("give either 'name' or 'requirements'")
        if self.version and (len(self.name) != 1 or self.state == "latest"):
            raise ValueError("'version' goes with one name, and not with 'state: latest'")
        if self.executable and self.virtualenv:
            raise ValueError("give either 'executable' or 'virtualenv'")
        return self

    @property
    def specs(self) -> list[str]:
        if not self.version:
            return self.name
        return [self.name[0] + ("" if self.version[0] in "<>=!~" else "==") + self.version]
