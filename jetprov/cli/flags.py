"""The groups of flags that commands share, spelt as Ansible spells them.

A command is a dataclass that inherits its groups. Typer reads its fields, and its docstring is the help.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

from typer import Argument, Option


def in_section(section: str, text: str, *names: str, **more: Any) -> Any:
    """An option that the help lists under its own heading."""
    return Option(*names, help=text, rich_help_panel=section, **more)


_CONNECTION, _SELECTION, _ROLLOUT, _VAULT = "Connection", "Selection", "Rollout", "Vault"
REPORT_HELP = "Write the report to a file: .html, .json, .md, .prom or .xml (JUnit). Repeatable."

InventoryFlag = Annotated[
    Path | None, Option("-i", "--inventory", help="The inventory, as Ansible takes it.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print only the report, as JSON.")]
LimitFlag = Annotated[
    str | None, in_section(_SELECTION, "Only these hosts: a pattern, or @FILE.", "-l", "--limit")
]
BecomeFlag = Annotated[bool, in_section(_CONNECTION, "Run tasks through sudo by default.", "-b", "--become")]
StateUrl = Annotated[
    str | None,
    Option(metavar="URL", help="Share the history in this PostgreSQL database. By default, $JETPROV_STATE."),
]
SshArgs = Annotated[str | None, in_section(_CONNECTION, "Options as ssh takes them.")]


class Command:
    # The function in `cli/run` that takes these flags and returns the exit code. It is imported when it runs.
    work: ClassVar[str]


@dataclass(kw_only=True, eq=False, repr=False)
class Json:
    json: JsonFlag = False


@dataclass(kw_only=True, eq=False, repr=False)
class Inventory:
    inventory: Annotated[
        Path | None,
        Argument(help="A file, folder, program or list of hosts. By default, that of ansible.cfg."),
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Playbook(Inventory):
    playbook: Annotated[
        Path | None, Argument(help="By default, the bundled site.yml, which acts on the jetson_* variables.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Vault:
    ask_vault_pass: Annotated[
        bool,
        in_section(_VAULT, "Ask for the vault password.", "-J", "--ask-vault-pass", "--ask-vault-password"),
    ] = False
    vault_password_file: Annotated[
        list[Path] | None,
        in_section(
            _VAULT,
            "A file with the password, or a program that prints it.",
            "--vault-password-file",
            "--vault-pass-file",
        ),
    ] = None
    vault_id: Annotated[
        list[str] | None, in_section(_VAULT, "One of several passwords: LABEL@FILE or LABEL@prompt.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Sources(Vault, Json):
    inventory_flag: Annotated[
        list[Path] | None, Option("-i", "--inventory", help="An inventory, as Ansible takes it. Repeatable.")
    ] = None
    extra_vars: Annotated[
        list[str] | None, Option("-e", "--extra-vars", help="Variables: k=v, JSON or @file.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Login:
    user: Annotated[str | None, in_section(_CONNECTION, "The SSH login.", "-u", "--user")] = None
    ask_pass: Annotated[bool, in_section(_CONNECTION, "Ask for the SSH password.", "-k", "--ask-pass")] = (
        False
    )
    ask_become_pass: Annotated[
        bool, in_section(_CONNECTION, "Ask for the sudo password.", "-K", "--ask-become-pass")
    ] = False
    private_key: Annotated[Path | None, in_section(_CONNECTION, "The SSH key to log in with.")] = None
    accept_new_host_keys: Annotated[
        bool,
        in_section(
            _CONNECTION, "Trust, and remember, host keys that are not known yet.", "--accept-new-host-keys"
        ),
    ] = False


@dataclass(kw_only=True, eq=False, repr=False)
class State:
    state_dir: Annotated[
        Path | None,
        Option(help="Where jetprov keeps its records. By default, .jetprov/ beside the inventory."),
    ] = None
    state: StateUrl = field(default=None, repr=False)


@dataclass(kw_only=True, eq=False, repr=False)
class Outputs:
    report: Annotated[list[Path] | None, Option("--report", metavar="FILE", help=REPORT_HELP)] = None
    webhook_file: Annotated[
        Path | None, Option(help="A file with the address to post news to. By default, $JETPROV_WEBHOOK.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Boards(State, Outputs, Login, Sources):
    """For every command that reaches boards."""

    forks: Annotated[
        int | None, in_section(_CONNECTION, "Boards at a time; 50 by default.", "-f", "--forks", min=1)
    ] = None
    bwlimit: Annotated[
        str | None,
        in_section(
            _CONNECTION, "Bytes a second to each board, such as 200K or 5M.", "--bwlimit", metavar="RATE"
        ),
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Hosts(Boards):
    """For those that do not name their boards themselves."""

    limit: LimitFlag = None
    shard: Annotated[
        str | None, in_section(_SELECTION, "Only the Kth of N stable parts of the hosts.", metavar="K/N")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Run(Hosts, Inventory):
    """For those that go through the engine."""

    verbose: Annotated[
        int, Option("-v", "--verbose", count=True, help="Also show tasks that change nothing.")
    ] = 0
    list_hosts: Annotated[bool, in_section(_SELECTION, "List the hosts, and stop.", "--list-hosts")] = False
    become: BecomeFlag = False
    become_user: Annotated[str | None, in_section(_CONNECTION, "Whom to become; root by default.")] = None
    become_method: Annotated[str | None, Option(hidden=True)] = None
    connection: Annotated[str | None, in_section(_CONNECTION, "ssh or local.", "-c", "--connection")] = None
    connect_timeout: Annotated[
        int | None, in_section(_CONNECTION, "Seconds to wait for a board.", "-T", "--timeout", min=1)
    ] = None
    ssh_common_args: SshArgs = None
    ssh_extra_args: SshArgs = None


@dataclass(kw_only=True, eq=False, repr=False)
class Tags:
    tags: Annotated[list[str] | None, in_section(_SELECTION, "Only these tasks.", "-t", "--tags")] = None
    skip_tags: Annotated[list[str] | None, in_section(_SELECTION, "Not these tasks.")] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Gates:
    skip_gate: Annotated[
        list[str] | None, Option("--skip-gate", help="Leave out a gate or a check, by name.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Tasks(Gates, Tags, Run, Playbook):
    """For those that go through a playbook's tasks."""

    list_tasks: Annotated[bool, in_section(_SELECTION, "List the tasks, and stop.", "--list-tasks")] = False
    diff: Annotated[bool, Option("-D", "--diff", help="Show how the text of files changes.")] = False
    wait_online: Annotated[
        str | None,
        Option(metavar="DURATION", help="Keep trying offline boards for this long, such as 30m or 12h."),
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Pause:
    allow_pause: Annotated[
        bool,
        Option("--allow-pause", help="Stop the services in a gate's pause_services while it is measured."),
    ] = False


@dataclass(kw_only=True, eq=False, repr=False)
class Reboot:
    allow_reboot: Annotated[
        bool, Option("--allow-reboot", help="Reboot a board where a change needs it.")
    ] = False


@dataclass(kw_only=True, eq=False, repr=False)
class Rollout(Reboot):
    """For those that make changes."""

    canary: Annotated[str | None, in_section(_ROLLOUT, "The boards that go first.")] = None
    no_canary: Annotated[bool, in_section(_ROLLOUT, "Change all boards at once.", "--no-canary")] = False
    soak: Annotated[
        float, in_section(_ROLLOUT, "Seconds that a canary runs before it is measured again.", min=0)
    ] = 0
    max_failures: Annotated[
        str | None, in_section(_ROLLOUT, "Halt when more boards than this have failed: N or P%.")
    ] = None
    retry_rejected: Annotated[
        bool, in_section(_ROLLOUT, "Try a change again that a canary has rejected.", "--retry-rejected")
    ] = False
