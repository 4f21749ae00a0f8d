"""`reboot`: a reboot that the playbook asks for. Like any other, it needs the operator's leave."""

from pydantic import Field

from jetprov.argument_types import CommandLine
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Reboot, Run, Step

_UNTIL_IT_SUCCEEDS = 'until sh -c "$1"; do sleep 1; done'
_USUAL_WAIT = 600.0
_WITHHELD = "the playbook asks for a reboot, which takes --allow-reboot and a board that is free"


class RebootArguments(Arguments):
    added_later = ("reboot_command",)

    reboot_timeout: float | None = Field(
        None,
        gt=0,
        le=86400,
        description="Seconds for the board to return, instead of `jetson_reboot_timeout`.",
    )
    pre_reboot_delay: float = Field(0, ge=0, le=86400, description="Seconds to wait before.")
    post_reboot_delay: float = Field(0, ge=0, le=86400, description="Seconds to wait after.")
    test_command: CommandLine | None = Field(None, description="Repeated after the boot until it succeeds.")
    connect_timeout: float | None = Field(
        None, description="Has no effect: `ansible_timeout` limits each try."
    )
    msg: Word | None = Field(None, description="Shown to the users who are logged in.")
    reboot_command: CommandLine | None = Field(
        None, description="A shell command, instead of `systemctl reboot`."
    )


class RebootModule(Module[RebootArguments, None]):
    """Reboots, and goes on when a new boot is ready. Without leave, the board is `reboot_pending`."""

    name = "reboot"
    Arguments = RebootArguments
    can_reboot = True

    def observe(self, board: Reader, situation: Situation) -> None:
        return None

    def diff(self, state: None, situation: Situation) -> Change:
        wanted = self.arguments
        if not situation.may_reboot or situation.reboot_withheld:
            return Change(awaits_reboot=_WITHHELD, staged=True, result={"rebooted": False})
        steps: list[Step] = [Run(["wall"], stdin=wanted.msg, check=False)] if wanted.msg else []
        steps += [
            *_sleep(wanted.pre_reboot_delay),
            Reboot(wanted.reboot_timeout, wanted.reboot_command),
            *_sleep(wanted.post_reboot_delay),
        ]
        if wanted.test_command:
            argv = ["sh", "-c", _UNTIL_IT_SUCCEEDS, "sh", wanted.test_command]
            steps.append(Run(argv, wanted.reboot_timeout or _USUAL_WAIT, label="test_command"))
        # Whatever it was meant to bring into effect takes another reboot once that is undone.
        return Change(
            steps=steps,
            undo=[],
            after_undo=steps,
            converges=False,
            needs_reboot=True,
            result={"rebooted": True},
        )


def _sleep(seconds: float) -> list[Step]:
    return [Run(["sleep", f"{seconds:g}"], timeout=seconds + 60)] if seconds else []
