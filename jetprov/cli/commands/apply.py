"""The flags of `apply`, `plan`, `facts` and `rollback`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from jetprov.cli import flags


@dataclass(kw_only=True, eq=False, repr=False)
class Apply(flags.Command, flags.Rollout, flags.Tasks):
    """Make the boards match, measuring their gates after each change.

    Examples:
      jetprov apply inventory.yml -K --allow-reboot
      jetprov apply -i hosts site.yml -l cameras --diff
    """

    work = "apply:apply"

    gates: Annotated[bool, Option("--gates", help="Measure the gates even where nothing changes.")] = False
    accept_regression: Annotated[
        bool, Option("--accept-regression", help="Take this run's figures as the gates' new baselines.")
    ] = False
    check: Annotated[bool, Option("-C", "--check", help="Change nothing: the same as 'jetprov plan'.")] = (
        False
    )
    resume: Annotated[
        bool, flags.in_section("Rollout", "Only the boards that the last apply did not finish.", "--resume")
    ] = False
    out: Annotated[Path | None, flags.in_section("Saved plans", "Save the plan, for 'apply --plan'.")] = None
    plan: Annotated[
        Path | None, flags.in_section("Saved plans", "Make only the changes of this saved plan.")
    ] = None
    exit_code: Annotated[
        bool, flags.in_section("Saved plans", "A plan exits 3 if a board would change.", "--exit-code")
    ] = False


# It has the same flags, so that changing one word turns a plan into its apply.
class Plan(Apply):
    """Show what apply would do, what needs a reboot and what cannot be undone.

    Example: jetprov plan inventory.yml -K --diff
    """

    work = "apply:plan"


class Facts(flags.Command, flags.Run):
    """Show what each board is: module, releases, power mode and clocks.

    Example: jetprov facts inventory.yml -K
    """

    work = "apply:facts"


@dataclass(kw_only=True, eq=False, repr=False)
class Rollback(flags.Command, flags.Reboot, flags.Gates, flags.Run, flags.Playbook):
    """Undo the last apply, or a named one, from the boards' journals.

    Example: jetprov rollback inventory.yml -K -l cam-01
    """

    work = "apply:rollback"

    run: Annotated[
        str | None, Option("--run", help="The run to undo. By default, the last that changed anything.")
    ] = None
    force: Annotated[bool, Option("--force", help="Also overwrite what has been changed since.")] = False
