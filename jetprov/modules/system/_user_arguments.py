"""The arguments of `user`, as Ansible spells them."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field, field_validator

from jetprov.argument_types import AbsolutePath, AnyPath
from jetprov.modules.util.config_file import Line, Name
from jetprov.parsing.arguments import Arguments, OneOrMany


def _no_colon(text: str) -> str:
    if ":" in text:
        raise ValueError("it cannot hold a colon")
    return text


Column = Annotated[Line, AfterValidator(_no_colon)]


class UserArguments(Arguments):
    name: Name = Field(validation_alias=AliasChoices("name", "user"), description="The user.")
    state: Literal["present", "absent"] = Field("present", description="Whether the account exists.")
    uid: int | None = Field(None, ge=0, description="Its id.")
    non_unique: bool = Field(False, description="`uid` may be another user's too.")
    group: Name | None = Field(None, description="The primary group, by name or id.")
    groups: OneOrMany[Name] | None = Field(
        None, description="The other groups. Without `append`, the user leaves all that are not named."
    )
    append: bool = Field(False, description="Add to `groups`, and leave no group.")
    comment: Column | None = Field(None, description="The full name.")
    shell: Column | None = Field(None, description="The login shell.")
    home: AbsolutePath | None = Field(None, description="The home folder.")
    create_home: bool = Field(
        True,
        validation_alias=AliasChoices("create_home", "createhome"),
        description="Make the home folder if it is missing.",
    )
    move_home: bool = Field(False, description="When `home` changes, move the folder.")
    system: bool = Field(False, description="A new user takes an id from the system's range.")
    password: Column | None = Field(None, repr=False, description="A hash, as `password_hash` gives.")
    update_password: Literal["always", "on_create"] = Field("always", description="When `password` is set.")
    password_lock: bool | None = Field(None, description="Whether the password is barred from use.")
    expires: float | None = Field(
        None, allow_inf_nan=False, description="When the account ends, in seconds since 1970; -1 for never."
    )
    remove: bool = Field(
        False, description="With `state: absent`, remove its home folder too, if it owns that."
    )
    force: bool = Field(False, description="With `state: absent`, remove a user who is logged in.")
    generate_ssh_key: bool = Field(False, description="Make a key with no passphrase, unless there is one.")
    ssh_key_type: Literal["rsa", "ecdsa", "ed25519"] = Field("rsa", description="Its type.")
    ssh_key_bits: int | None = Field(None, gt=0, description="Its size.")
    ssh_key_file: AnyPath | None = Field(None, description="Where it goes, instead of `.ssh/id_TYPE`.")
    ssh_key_comment: Line | None = Field(None, description="Its comment.")

    @field_validator("groups", mode="before")
    @classmethod
    def _with_commas(cls, value: object) -> object:
        return re.findall(r"[^,\s]+", value) if isinstance(value, str) else value
