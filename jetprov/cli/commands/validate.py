"""The `validate` command."""

import typer

from jetprov.cli import flags

_TAKEN = ("inventory_flag", "extra_vars", "json", "limit", "become", "tags", "skip_tags", *flags.VAULT)
_ALL = {**flags.BOARDS, **flags.RUN, **flags.TASKS}


@flags.taking({name: _ALL[name] for name in _TAKEN})
def validate(
    context: typer.Context, inventory: flags.Inventory = None, playbook: flags.Playbook = None
) -> None:
    """List everything unsupported or suspect, with file and line, without reaching any board.

    Example: jetprov validate hosts site.yml
    """
    from jetprov.cli.run.validate import run_validate

    raise typer.Exit(run_validate({name: default for name, (_, default) in _ALL.items()} | context.params))
