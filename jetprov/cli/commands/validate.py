"""The `validate` command."""

from dataclasses import dataclass

from jetprov.cli import flags


@dataclass(kw_only=True, eq=False, repr=False)
class Validate(flags.Command, flags.Tags, flags.Sources, flags.Playbook):
    """List everything unsupported or suspect, with file and line, without reaching any board.

    Example: jetprov validate hosts site.yml
    """

    work = "validate:run_validate"

    limit: flags.LimitFlag = None
    become: flags.BecomeFlag = False
