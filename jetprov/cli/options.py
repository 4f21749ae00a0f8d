"""From a command's flags to the options of its run. A flag wins over ansible.cfg."""

import getpass
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jetprov.cli import ansible_cfg
from jetprov.cli import flags as groups
from jetprov.cli.commands.apply import Apply, Rollback
from jetprov.cli.commands.audit import Audit
from jetprov.cli.commands.drift import Drift
from jetprov.cli.outputs import check_outputs
from jetprov.engine.project.loader import Project, load_project
from jetprov.engine.project.options import Command, Options, failure_limit
from jetprov.engine.project.prompts import answer_prompts
from jetprov.errors import InputError, Origin
from jetprov.files import noting_inputs
from jetprov.inventory.patterns import limit_from
from jetprov.inventory.settings import Settings, load_settings
from jetprov.inventory.shards import Shard
from jetprov.parsing.error_collector import not_supported
from jetprov.parsing.vault_passwords import use_vault_ids
from jetprov.transport.bandwidth import parse_bandwidth


class Inputs(NamedTuple):
    inventory: Path
    playbook: Path | None
    options: Options


def project_from(command: Command, flags: groups.Boards, inventory: Path | None) -> Project:
    """`inventory` is the first argument. With -i or ansible.cfg it may turn out to be the playbook."""
    # ansible.cfg belongs to the machine, and what matters of it is in the options.
    with noting_inputs():
        settings = load_settings()
    ansible_cfg.warn(settings)
    inventory, playbook, options = inputs_from(command, flags, inventory, settings)
    extra_files = [Path(value[1:]) for value in options.extra_vars if value.startswith("@")]
    check_outputs(flags, [inventory, *filter(None, [playbook]), *options.more_inventories, *extra_files])
    password = _ask("SSH password: ") if flags.ask_pass or settings.ask_pass else None
    options = replace(options, password=password)
    if flags.ask_become_pass or settings.become_ask_pass:
        options = replace(options, become_password=_ask("sudo password: ") or password)
    project = load_project(inventory, playbook, options)
    if not (isinstance(flags, groups.Tasks) and flags.list_tasks):
        answer_prompts(project)
    return project


def inputs_from(command: Command, flags: groups.Boards, first: Path | None, settings: Settings) -> Inputs:
    """It asks only for the vault's passwords, which are needed before any file is read."""
    vault_ids = ansible_cfg.vault_ids(flags, settings)
    use_vault_ids(vault_ids)
    inventories = flags.inventory_flag or ansible_cfg.inventories(flags, first, settings)
    playbook = flags.playbook if isinstance(flags, groups.Playbook) else None
    paths = [*inventories[:1], *filter(None, [first, playbook])]
    if not paths:
        remedy = "Name it first, as in 'jetprov apply hosts', or in ansible.cfg."
        raise InputError("no inventory was given", remedy=remedy)
    if len(paths) > 2:
        raise InputError("too many files were given", remedy="Give one inventory and at most one playbook.")
    options = Options(
        command=command,
        settings=settings,
        vault_ids=vault_ids,
        more_inventories=inventories[1:],
        extra_vars=flags.extra_vars or (),
        forks=flags.forks or settings.forks or Options.forks,
        user=flags.user or settings.remote_user,
        private_key=flags.private_key or settings.private_key_file,
        accept_new_host_keys=flags.accept_new_host_keys or not settings.host_key_checking,
        bandwidth=None if flags.bwlimit is None else parse_bandwidth(flags.bwlimit),
        state_dir=flags.state_dir,
        state_url=flags.state,
    )
    options = _with_connection(options, flags if isinstance(flags, groups.Run) else groups.Run(), settings)
    options = _with_changes(_with_selection(options, flags), flags)
    return Inputs(paths[0], paths[1] if len(paths) > 1 else None, options)


def _with_connection(options: Options, flags: groups.Run, settings: Settings) -> Options:
    if flags.become_method not in (None, "sudo"):
        raise not_supported("a method other than sudo", Origin("--become-method"))
    variables = {
        "ansible_connection": flags.connection,
        "ansible_managed": settings.ansible_managed,
        "ansible_ssh_args": settings.ssh_args,
        "ansible_ssh_common_args": flags.ssh_common_args or settings.ssh_common_args,
        "ansible_ssh_extra_args": flags.ssh_extra_args or settings.ssh_extra_args,
        # This spelling loses to `ansible_port`, if an inventory has that.
        "ansible_ssh_port": settings.remote_port,
        "ansible_timeout": flags.connect_timeout or settings.timeout,
    }
    return replace(
        options,
        verbosity=flags.verbose,
        become=flags.become or settings.become,
        become_user=flags.become_user or settings.become_user,
        default_variables={name: value for name, value in variables.items() if value is not None},
    )


def _with_selection(options: Options, flags: groups.Boards) -> Options:
    if isinstance(flags, groups.Hosts):
        shard = None if flags.shard is None else Shard.parse(flags.shard)
        options = replace(options, limit=flags.limit and limit_from(flags.limit), shard=shard)
    if isinstance(flags, groups.Tasks):
        options = replace(
            options, tags=_words(flags.tags), skip_tags=_words(flags.skip_tags), diff=flags.diff
        )
    if isinstance(flags, groups.Gates):
        options = replace(options, skip_gates=_words(flags.skip_gate))
    return options


def _with_changes(options: Options, flags: groups.Boards) -> Options:
    if isinstance(flags, groups.Pause):
        options = replace(options, allow_pause=flags.allow_pause)
    if isinstance(flags, groups.Reboot):
        options = replace(options, allow_reboot=flags.allow_reboot)
    if isinstance(flags, groups.Rollout):
        options = replace(
            options,
            gradual=not flags.no_canary,
            canary=flags.canary,
            soak=flags.soak,
            max_failures=failure_limit(flags.max_failures),
            retry_rejected=flags.retry_rejected,
        )
    match flags:
        case Apply() if flags.gates and options.command == "plan":
            raise InputError("a plan measures no gates", remedy="Use 'jetprov apply --gates'.")
        case Apply():
            return replace(
                options, gates=flags.gates, accept_regression=flags.accept_regression, resume=flags.resume
            )
        case Audit():
            return replace(options, gates=True)
        case Drift():
            return replace(options, gates=flags.gates)
        case Rollback():
            return replace(options, run=flags.run, force=flags.force)
    return options


def _ask(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise InputError(
            "no password was typed", remedy="Run it on a terminal, or use the inventory."
        ) from None


def _words(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]
