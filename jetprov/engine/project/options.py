"""What the operator asked for, apart from the inventory and the playbook."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jetprov.engine.rollout.serial import Amount
from jetprov.errors import InputError, Origin
from jetprov.inventory.settings import Settings
from jetprov.inventory.shards import Shard
from jetprov.parsing.vault_passwords import VaultId

Command = Literal["apply", "plan", "facts", "rollback", "drift", "audit"]


@dataclass(frozen=True)
class RunMode:
    """Where a command stops the engine."""

    # It makes the changes that the plays ask for.
    writes: bool = False
    # It reports what it finds, and nothing that it finds stops a board.
    inspects: bool = False
    reads_playbook: bool = True
    # It undoes an earlier run, and takes only its connection variables and gates from the playbook.
    undoes: bool = False
    # What it learns may be stored in the state folder.
    keeps_state: bool = True


_MODES: dict[Command, RunMode] = {
    "apply": RunMode(writes=True),
    "plan": RunMode(keeps_state=False),
    "drift": RunMode(inspects=True),
    "audit": RunMode(inspects=True),
    "facts": RunMode(reads_playbook=False, keeps_state=False),
    "rollback": RunMode(undoes=True),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    command: Command
    limit: str | None = None
    # Narrows the selection by plain names, which `limit` would take for patterns.
    only: Collection[str] | None = None
    shard: Shard | None = None
    extra_vars: Sequence[str] = field(default=(), repr=False)
    tags: Sequence[str] = ()
    skip_tags: Sequence[str] = ()
    forks: int = 50
    # The inventory's connection variables win over these four, as in Ansible.
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)
    private_key: Path | None = None
    accept_new_host_keys: bool = False
    # Bytes a second to each board.
    bandwidth: float | None = None
    # For tasks that do not say.
    become: bool = False
    become_user: str | None = None
    # Below every variable of the inventory.
    default_variables: Mapping[str, object] = field(default_factory=dict)
    more_inventories: Sequence[Path] = ()
    vault_ids: Sequence[VaultId] = ()
    # What ansible.cfg says. Its roles_path is read from here; the rest has been merged into the other fields.
    settings: Settings = field(default_factory=Settings)
    allow_reboot: bool = False
    diff: bool = False
    verbosity: int = 0
    # Measure the gates of a converged board too.
    gates: bool = False
    skip_gates: Sequence[str] = ()
    # Figures that break `max_regression` become the new baselines.
    accept_regression: bool = False
    state_dir: Path | None = None
    # Of a PostgreSQL database. With None, the environment may name one.
    state_url: str | None = field(default=None, repr=False)
    # Canaries first, then a growing number of boards at a time.
    gradual: bool = True
    canary: str | None = None
    soak: float = 0
    max_failures: Amount | None = None
    resume: bool = False
    # A change that a canary has rejected may be tried again.
    retry_rejected: bool = False
    # Under a saved plan: whether it lists the task that is written there, for this host.
    is_planned: Callable[[str, Origin], bool] | None = None
    # For rollback.
    run: str | None = None
    force: bool = False
    # For drift and audit, which otherwise stop no service to measure a gate.
    allow_pause: bool = False

    def __post_init__(self) -> None:
        if self.forks < 1:
            raise InputError("forks must be 1 or more")
        if not self.soak >= 0:
            raise InputError("soak must be 0 or more")
        if not self.gradual and (self.canary or self.soak):
            raise InputError("--no-canary contradicts --canary and --soak", remedy="Leave one out.")

    @property
    def mode(self) -> RunMode:
        return _MODES[self.command]


def failure_limit(given: int | str | None) -> Amount | None:
    try:
        return None if given is None else Amount.parse(given)
    except ValueError as error:
        raise InputError(str(error), Origin("--max-failures")) from None
