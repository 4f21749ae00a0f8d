"""The arguments of `docker_container`."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from jetprov.argument_types import AbsolutePath, CommandWord, ContainerName, ImageName
from jetprov.modules.docker._container_options import bytes_of, device_of, nanoseconds_of, ports_of, ulimit_of
from jetprov.parsing.arguments import Arguments, OneOrMany, Word, spellings


def _words(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


def _pull(value: object) -> object:
    return {True: "always", False: "missing"}[value] if isinstance(value, bool) else value


def _volume(text: str) -> str:
    if not re.fullmatch(r"((/[^:]*|[a-zA-Z0-9][\w.-]+):)?/[^:]*(?(1)(:[a-zA-Z,]+)?)", text):
        raise ValueError(f"'{text}' is not /PATH, or SOURCE:/PATH[:MODE] with a volume or an absolute path")
    return text


def _checked(parse: object) -> AfterValidator:
    def check(text: str) -> str:
        assert callable(parse)
        parse(text)
        return text

    return AfterValidator(check)


_Size = Annotated[Word, _checked(bytes_of)]
_Duration = Annotated[Word, _checked(nanoseconds_of)]
_Words = OneOrMany[Word] | None


class Mount(Arguments):
    target: AbsolutePath
    source: Word | None = None
    type: Literal["bind", "volume", "tmpfs"] = "volume"
    read_only: bool = False


class Network(Arguments):
    name: Word
    aliases: OneOrMany[Word] = Field([])
    ipv4_address: str | None = None


class DeviceRequest(Arguments):
    driver: str = ""
    count: int = 0
    device_ids: list[Word] = Field([])
    capabilities: list[list[str]] = Field([])


class Healthcheck(Arguments):
    test: str | list[CommandWord] | None = None
    interval: _Duration | None = None
    timeout: _Duration | None = None
    start_period: _Duration | None = None
    retries: int | None = None


class ContainerArguments(Arguments):
    name: ContainerName = Field(description="The container.")
    image: ImageName | None = Field(None, description="Its image. Needed to create it.")
    state: Literal["started", "healthy", "stopped", "present", "absent"] = Field(
        "started", description="`healthy` also waits for its health check. `absent` keeps its volumes."
    )
    pull: Annotated[Literal["missing", "always", "never"], BeforeValidator(_pull)] = Field(
        "missing", description="When to ask the registry. `true` means `always`."
    )
    recreate: bool = Field(False, description="Replace it even if nothing differs.")
    restart: bool = Field(False, description="Restart it if it runs.")
    healthy_wait_timeout: float = Field(300, gt=0, le=1800, description="Seconds to wait for `healthy`.")
    comparisons: dict[str, Literal["strict", "ignore", "allow_more_present"]] = Field(
        {},
        description="By argument, or `*`. By default a container may have more variables, mounts or ports.",
    )
    detach: Literal[True] = Field(True, description="Has no effect: the task never waits for it to end.")
    keep_volumes: Literal[True] = Field(True, description="Has no effect: no volume is ever removed.")
    container_default_behavior: Literal["no_defaults"] = Field("no_defaults", description="Has no effect.")

    command: Annotated[list[CommandWord], BeforeValidator(_words)] | None = Field(
        None, description="What it runs, as text or a list."
    )
    entrypoint: OneOrMany[CommandWord] | None = Field(None, description="Instead of the image's.")
    env: dict[str, Word] | None = Field(None, description="Variables. Their values are never shown.")
    env_file: AbsolutePath | None = Field(None, description="A file of variables, on the board.")
    labels: dict[str, Word] | None = Field(None, description="Labels.")
    user: Word | None = Field(None, description="The user that it runs as.")
    groups: _Words = Field(None, description="More groups, such as `video`.")
    working_dir: AbsolutePath | None = Field(None, description="The folder that it starts in.")
    hostname: Word | None = Field(None, description="Its host name.")
    tty: bool | None = Field(None, description="Give it a terminal.")
    interactive: bool | None = Field(None, description="Keep its standard input open.")
    init: bool | None = Field(None, description="Run an init as its first process.")
    healthcheck: Healthcheck | None = Field(
        None, description="`test`, `interval`, `timeout`, `start_period` and `retries`."
    )
    restart_policy: Literal["no", "on-failure", "always", "unless-stopped"] | None = Field(
        None, description="When Docker starts it again."
    )
    restart_retries: int | None = Field(None, ge=0, description="The most restarts, for `on-failure`.")
    stop_signal: Word | None = Field(None, description="The signal that stops it.")
    stop_timeout: int | None = Field(None, ge=0, description="Seconds until it is killed instead.")

    runtime: Word | None = Field(None, description="`nvidia` gives it the GPU and the DLA.")
    device_requests: list[DeviceRequest] | None = Field(
        None, description="As `docker run --gpus` makes them."
    )
    devices: OneOrMany[Annotated[str, _checked(device_of)]] | None = Field(
        None, description="Device nodes, as `/dev/video0[:PATH[:rwm]]`."
    )
    volumes: OneOrMany[Annotated[str, AfterValidator(_volume)]] | None = Field(
        None, description="`SOURCE:/PATH[:ro]`, where the source is a volume or a path of the board."
    )
    mounts: list[Mount] | None = Field(None, description="Each has `target`, `source`, `type`, `read_only`.")
    tmpfs: _Words = Field(None, description="`/PATH[:OPTIONS]`.")
    read_only: bool | None = Field(None, description="Make its root read-only.")

    network_mode: Word | None = Field(None, description="`host`, `none`, `bridge`, or a network.")
    networks: list[Network] | None = Field(None, description="Each has `name`, `aliases`, `ipv4_address`.")
    published_ports: OneOrMany[Annotated[Word, _checked(ports_of)]] | None = Field(
        None,
        validation_alias=AliasChoices("published_ports", "ports"),
        description="`[[ADDRESS:]BOARD_PORT:]PORT[/udp]`. Ports may be ranges.",
    )
    etc_hosts: dict[str, str] | None = Field(None, description="Names and their addresses.")
    dns_servers: _Words = Field(None, description="Name servers.")

    privileged: bool | None = Field(None, description="Give it every device and capability.")
    capabilities: _Words = Field(None, description="Capabilities to add.")
    cap_drop: _Words = Field(None, description="Capabilities to drop.")
    security_opts: _Words = Field(None, description="As for `--security-opt`.")
    ipc_mode: Word | None = Field(None, description="Such as `host`.")
    pid_mode: Word | None = Field(None, description="Such as `host`.")
    shm_size: _Size | None = Field(None, description="The size of /dev/shm, such as `1G`.")
    memory: _Size | None = Field(None, description="The most memory.")
    cpus: float | None = Field(None, gt=0, description="The most processors.")
    ulimits: OneOrMany[Annotated[str, _checked(ulimit_of)]] | None = Field(
        None, description="`NAME:SOFT[:HARD]`."
    )
    log_driver: Word | None = Field(None, description="Such as `journald`.")
    log_options: dict[str, Word] | None = Field(
        None, validation_alias=AliasChoices("log_options", "log_opt"), description="The log driver's options."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_is_a_word(cls, given: object) -> object:
        """YAML reads `restart_policy: no` as false."""
        if isinstance(given, dict) and given.get("restart_policy") is False:
            return {**given, "restart_policy": "no"}
        return given

    @model_validator(mode="after")
    def _is_consistent(self) -> "ContainerArguments":
        if unknown := sorted(set(self.comparisons) - {"*", *spellings(ContainerArguments)}):
            raise ValueError(f"'comparisons' names '{unknown[0]}', which is no argument")
        if self.log_options and not self.log_driver:
            raise ValueError("'log_options' needs 'log_driver'")
        if self.restart_retries is not None and self.restart_policy != "on-failure":
            raise ValueError("'restart_retries' needs 'restart_policy: on-failure'")
        return self

    def comparison(self, option: str) -> str:
        by_field = {spellings(ContainerArguments).get(key, key): how for key, how in self.comparisons.items()}
        return by_field.get(option) or by_field.get("*") or "allow_more_present"
