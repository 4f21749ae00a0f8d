"""The services that use what a module deploys."""

from collections.abc import Sequence

from jetprov.errors import JetprovError
from jetprov.facts.services import Service
from jetprov.facts.systemd import UnitSurvey, systemctl
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Step


def restarts(services: Sequence[Service], *, check: bool = True) -> list[Step]:
    """One that is stopped, or paused for the gates, stays so."""
    names = [service.name for service in services if service.running]
    # A change and its undo in quick succession would otherwise run into systemd's limit on starts.
    forgive = systemctl("reset-failed", "--", *names, check=False)
    return [forgive, systemctl("restart", "--", *names, check=check)] if names else []


def check_none_failed(board: Reader, names: Sequence[str]) -> None:
    for name, survey in [(name, UnitSurvey(board, name)) for name in names]:
        if survey.unit().active_state == "failed":
            raise JetprovError(
                f"{name} failed after its restart", f"See 'journalctl -u {name}' on the board."
            )
