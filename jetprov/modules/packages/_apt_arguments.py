"""The arguments of `apt`, as Ansible spells them."""

import re
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field, field_validator, model_validator

from jetprov.modules.util.apt_runner import LockArguments
from jetprov.modules.util.config_file import Line
from jetprov.parsing.arguments import OneOrMany, Word

_PACKAGE = re.compile(r"[a-z0-9*][a-z0-9+._*?-]*(?<!-)(:[a-z0-9]+)?(=[0-9*][\w.+~:*-]*)?", re.ASCII)


def _upgrade(value: object) -> object:
    """YAML reads `yes` and `no` as booleans."""
    word = str(value).lower()
    return {"true": "yes", "false": "no", "none": "no"}.get(word, value)


def _either(name: str) -> AliasChoices:
    return AliasChoices(name, name.replace("_", "-"))


class AptArguments(LockArguments):
    name: OneOrMany[Word] = Field(
        [],
        validation_alias=AliasChoices("name", "pkg", "package"),
        description="Packages, each as `NAME` or `NAME=VERSION`. Both parts may hold `*`.",
    )
    state: Literal["present", "latest", "absent", "build-dep"] = Field(
        "present", description="How they should be."
    )
    deb: Line | None = Field(
        None, description="A `.deb` file on the board, or a URL that the board downloads."
    )
    upgrade: Annotated[Literal["no", "yes", "safe", "dist", "full"], BeforeValidator(_upgrade)] = Field(
        "no", description="Upgrade all that is not pinned. `dist` and `full` may also remove packages."
    )
    update_cache: bool = Field(
        False,
        validation_alias=_either("update_cache"),
        description="Run `apt-get update` first. This is not reported as a change, and a plan leaves it out.",
    )
    cache_valid_time: int = Field(0, ge=0, description="Update only lists that are older than these seconds.")
    update_cache_retries: int = Field(
        0, ge=0, le=100, description="How often apt tries a list's download again."
    )
    fail_on_autoremove: bool = Field(False, description="Fail if an installation would remove a package.")
    autoremove: bool = Field(False, description="Also remove dependencies that nothing needs any more.")
    autoclean: bool = Field(False, description="Delete outdated downloads. This is not reported as a change.")
    clean: bool = Field(False, description="Delete all downloads. This is not reported as a change.")
    purge: bool = Field(False, description="Remove configuration files too. That cannot be undone.")
    install_recommends: bool | None = Field(
        None, validation_alias=_either("install_recommends"), description="Overrides the board's apt setting."
    )
    only_upgrade: bool = Field(False, description="Leave out the packages that are not installed.")
    default_release: Word | None = Field(
        None, validation_alias=_either("default_release"), description="The suite to prefer, as `apt-get -t`."
    )
    allow_downgrade: bool = Field(
        False,
        validation_alias=AliasChoices("allow_downgrade", "allow-downgrade", "allow_downgrades"),
        description="Allows an earlier version of a package that is not pinned.",
    )
    allow_change_held_packages: bool = Field(
        False, description="Allows changing a package that is held, unless jetprov has pinned it."
    )
    allow_unauthenticated: bool = Field(
        False, validation_alias=_either("allow_unauthenticated"), description="Allows unsigned packages."
    )
    force: bool = Field(False, description="All three `allow_` arguments at once.")
    force_apt_get: bool = Field(False, description="Has no effect: `apt-get` is always what runs.")
    use: Literal["auto", "apt"] = Field("auto", description="Has no effect: it is always apt.")
    dpkg_options: str = Field(
        "force-confdef,force-confold",
        pattern=r"^([a-z][a-z-]*(,[a-z][a-z-]*)*)?$",
        description="Options for dpkg, without their dashes and with commas between.",
    )

    @field_validator("name")
    @classmethod
    def _are_packages(cls, value: list[str]) -> list[str]:
        names = [name.strip() for text in value for name in text.split(",")]
        for name in names:
            if not _PACKAGE.fullmatch(name):
                raise ValueError(f"'{name}' is not a package; write NAME or NAME=VERSION, one to an item")
        return names

    @field_validator("deb", mode="before")
    @classmethod
    def _is_a_file(cls, value: object) -> object:
        if isinstance(value, str) and not re.fullmatch(r"/.*\.deb|https?://.+", value):
            raise ValueError("give a URL, or the absolute path of a file on the board that ends in .deb")
        return value

    @model_validator(mode="after")
    def _has_one_job(self) -> "AptArguments":
        if sum(map(bool, (self.name, self.deb, self.upgrade != "no"))) > 1:
            raise ValueError("give only one of 'name', 'deb' and 'upgrade'")
        if self.deb and self.state != "present":
            raise ValueError("'deb' goes with 'state: present' only")
        if "*" in self.name and (self.state != "latest" or len(self.name) > 1):
            raise ValueError("the name '*' stands alone, with 'state: latest'")
        if not self.model_fields_set:
            raise ValueError("give 'name', 'deb', 'upgrade', 'update_cache' or 'autoremove'")
        return self
