"""The flags of the commands that reach boards, spelt as Ansible spells them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

_CONNECTION = "Connection"
_SELECTION = "Selection"
_ROLLOUT = "Rollout"
_VAULT = "Vault"

Inventory = Annotated[
    Path | None, Argument(help="A file, folder, program or list of hosts. By default, that of ansible.cfg.")
]
Playbook = Annotated[
    Path | None, Argument(help="By default, the bundled site.yml, which acts on the jetson_* variables.")
]
InventoryFlag = Annotated[
    Path | None, Option("-i", "--inventory", help="The inventory, as Ansible takes it.")
]
Inventories = Annotated[
    list[Path] | None, Option("-i", "--inventory", help="An inventory, as Ansible takes it. Repeatable.")
]
ExtraVars = Annotated[list[str] | None, Option("-e", "--extra-vars", help="Variables: k=v, JSON or @file.")]
Json = Annotated[bool, Option("--json", help="Print only the report, as JSON.")]
REPORT_HELP = "Write the report to a file: .html, .json, .md, .prom or .xml (JUnit). Repeatable."
ReportFiles = Annotated[list[Path] | None, Option("--report", metavar="FILE", help=REPORT_HELP)]
WebhookFile = Annotated[
    Path | None, Option(help="A file with the address to post news to. By default, $JETPROV_WEBHOOK.")
]
Diff = Annotated[bool, Option("-D", "--diff", help="Show how the text of files changes.")]
Verbose = Annotated[int, Option("-v", "--verbose", count=True, help="Also show tasks that change nothing.")]
StateDir = Annotated[
    Path | None, Option(help="Where jetprov keeps its records. By default, .jetprov/ beside the inventory.")
]
AllowReboot = Annotated[bool, Option("--allow-reboot", help="Reboot a board where a change needs it.")]
Check = Annotated[bool, Option("-C", "--check", help="Change nothing: the same as 'jetprov plan'.")]
Gates = Annotated[bool, Option("--gates", help="Measure the gates even where nothing changes.")]
AllowPause = Annotated[
    bool, Option("--allow-pause", help="Stop the services in a gate's pause_services while it is measured.")
]
SkipGate = Annotated[list[str] | None, Option("--skip-gate", help="Leave out a gate, by name.")]
AcceptRegression = Annotated[
    bool, Option("--accept-regression", help="Take this run's figures as the gates' new baselines.")
]

Limit = Annotated[
    str | None,
    Option("-l", "--limit", help="Only these hosts: a pattern, or @FILE.", rich_help_panel=_SELECTION),
]
Shard = Annotated[
    str | None,
    Option(metavar="K/N", help="Only the Kth of N stable parts of the hosts.", rich_help_panel=_SELECTION),
]
Tags = Annotated[
    list[str] | None, Option("-t", "--tags", help="Only these tasks.", rich_help_panel=_SELECTION)
]
SkipTags = Annotated[list[str] | None, Option(help="Not these tasks.", rich_help_panel=_SELECTION)]
ListHosts = Annotated[
    bool, Option("--list-hosts", help="List the hosts, and stop.", rich_help_panel=_SELECTION)
]
ListTasks = Annotated[
    bool, Option("--list-tasks", help="List the tasks, and stop.", rich_help_panel=_SELECTION)
]

Canary = Annotated[str | None, Option(help="The boards that go first.", rich_help_panel=_ROLLOUT)]
NoCanary = Annotated[bool, Option("--no-canary", help="Change all boards at once.", rich_help_panel=_ROLLOUT)]
Soak = Annotated[
    float,
    Option(min=0, help="Seconds that a canary runs before it is measured again.", rich_help_panel=_ROLLOUT),
]
MaxFailures = Annotated[
    str | None, Option(help="Halt when more boards than this have failed: N or P%.", rich_help_panel=_ROLLOUT)
]
Resume = Annotated[
    bool,
    Option("--resume", help="Only the boards that the last apply did not finish.", rich_help_panel=_ROLLOUT),
]
RunId = Annotated[
    str | None, Option("--run", help="The run to undo. By default, the last that changed anything.")
]
Force = Annotated[bool, Option("--force", help="Also overwrite what has been changed since.")]

Forks = Annotated[
    int | None,
    Option("-f", "--forks", min=1, help="Boards at a time; 50 by default.", rich_help_panel=_CONNECTION),
]
User = Annotated[str | None, Option("-u", "--user", help="The SSH login.", rich_help_panel=_CONNECTION)]
AskPass = Annotated[
    bool, Option("-k", "--ask-pass", help="Ask for the SSH password.", rich_help_panel=_CONNECTION)
]
AskBecomePass = Annotated[
    bool, Option("-K", "--ask-become-pass", help="Ask for the sudo password.", rich_help_panel=_CONNECTION)
]
Bandwidth = Annotated[
    str | None,
    Option(
        "--bwlimit",
        metavar="RATE",
        help="Bytes a second to each board, such as 200K or 5M.",
        rich_help_panel=_CONNECTION,
    ),
]
PrivateKey = Annotated[Path | None, Option(help="The SSH key to log in with.", rich_help_panel=_CONNECTION)]
AcceptNewHostKeys = Annotated[
    bool,
    Option(
        "--accept-new-host-keys",
        help="Trust, and remember, host keys that are not known yet.",
        rich_help_panel=_CONNECTION,
    ),
]
Become = Annotated[
    bool, Option("-b", "--become", help="Run tasks through sudo by default.", rich_help_panel=_CONNECTION)
]
BecomeUser = Annotated[
    str | None, Option(help="Whom to become; root by default.", rich_help_panel=_CONNECTION)
]
BecomeMethod = Annotated[str | None, Option(hidden=True)]
Connection = Annotated[
    str | None, Option("-c", "--connection", help="ssh or local.", rich_help_panel=_CONNECTION)
]
ConnectTimeout = Annotated[
    int | None,
    Option("-T", "--timeout", min=1, help="Seconds to wait for a board.", rich_help_panel=_CONNECTION),
]
SshArgs = Annotated[str | None, Option(help="Options as ssh takes them.", rich_help_panel=_CONNECTION)]

AskVaultPass = Annotated[
    bool,
    Option(
        "-J",
        "--ask-vault-pass",
        "--ask-vault-password",
        help="Ask for the vault password.",
        rich_help_panel=_VAULT,
    ),
]
VaultPasswordFile = Annotated[
    list[Path] | None,
    Option(
        "--vault-password-file",
        "--vault-pass-file",
        help="A file with the password, or a program that prints it.",
        rich_help_panel=_VAULT,
    ),
]
VaultId = Annotated[
    list[str] | None,
    Option(help="One of several passwords: LABEL@FILE or LABEL@prompt.", rich_help_panel=_VAULT),
]

# A flag's name, and its type and default.
Group = Mapping[str, tuple[object, object]]

VAULT: Group = {
    "ask_vault_pass": (AskVaultPass, False),
    "vault_password_file": (VaultPasswordFile, None),
    "vault_id": (VaultId, None),
}
# For every command that reaches boards.
BOARDS: Group = {
    "inventory_flag": (Inventories, None),
    "extra_vars": (ExtraVars, None),
    "json": (Json, False),
    "report": (ReportFiles, None),
    "webhook_file": (WebhookFile, None),
    "state_dir": (StateDir, None),
    "limit": (Limit, None),
    "shard": (Shard, None),
    "forks": (Forks, None),
    "user": (User, None),
    "ask_pass": (AskPass, False),
    "ask_become_pass": (AskBecomePass, False),
    "private_key": (PrivateKey, None),
    "bwlimit": (Bandwidth, None),
    "accept_new_host_keys": (AcceptNewHostKeys, False),
    **VAULT,
}
# For those that go through the engine.
RUN: Group = {
    "verbose": (Verbose, 0),
    "list_hosts": (ListHosts, False),
    "become": (Become, False),
    "become_user": (BecomeUser, None),
    "become_method": (BecomeMethod, None),
    "connection": (Connection, None),
    "connect_timeout": (ConnectTimeout, None),
    "ssh_common_args": (SshArgs, None),
    "ssh_extra_args": (SshArgs, None),
}
TASKS: Group = {"tags": (Tags, None), "skip_tags": (SkipTags, None), "list_tasks": (ListTasks, False)}
ROLLOUT: Group = {
    "canary": (Canary, None),
    "no_canary": (NoCanary, False),
    "soak": (Soak, 0),
    "max_failures": (MaxFailures, None),
}


def taking(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the groups' flags besides its own. It finds their values in `context.params`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(command).parameters
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for group in groups
            for name, (kind, default) in group.items()
        ]

        @functools.wraps(command)
        def extended(**values: Any) -> None:
            if any("inventory_flag" in group for group in groups):
                from jetprov.cli.ansible_cfg import complete

                complete(values["context"].params, warn=command.__name__ != "validate")
            command(**{name: values[name] for name in own})

        extended.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
        return extended

    return decorate
