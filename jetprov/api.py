"""jetprov from Python: load an inventory, run a command on it, and read the report. See docs/extending.md."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from jetprov.drift.exit_policy import Policy
from jetprov.drift.fix import check_fix
from jetprov.drift.fix import fix as repair
from jetprov.drift.recorder import Recorder
from jetprov.engine.project.loader import Project, load_project
from jetprov.engine.project.options import Options, failure_limit
from jetprov.errors import InputError, JetprovError
from jetprov.files import noting_inputs
from jetprov.parsing.vault_passwords import VaultId
from jetprov.plans.file import load as load_plan
from jetprov.plans.run import apply_plan, save_plan
from jetprov.report.files import render
from jetprov.report.model import ExitCode, HostReport, Report
from jetprov.report.progress import Progress
from jetprov.report.redact import conceal
from jetprov.runner import Run
from jetprov.waiting import seconds_in, until_online

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from jetprov.audit.run import Audit

__all__ = [
    "Boards",
    "ExitCode",
    "HostReport",
    "InputError",
    "JetprovError",
    "Progress",
    "Report",
    "load",
    "render",
]

AnyPath = str | os.PathLike[str]


class Rollout(TypedDict, total=False):
    """The options of `apply` and of `fix=True` that say how changes reach the boards."""

    allow_reboot: bool
    canary: str | None
    no_canary: bool
    soak: float
    max_failures: int | str | None
    retry_rejected: bool


class Boards:
    """Each method is the command of that name. It reads the files anew, and reports a board's trouble."""

    def __init__(
        self, inventory: Path, playbook: Path | None, options: Options, progress: Progress | None
    ) -> None:
        self._files = inventory, playbook
        self._options = options
        self._progress = progress
        self.hosts = list(load_project(inventory, playbook, options).plays_by_host)

    def facts(self) -> Report:
        return self._run(replace(self._options, command="facts", tags=(), skip_tags=(), only=set(self.hosts)))

    def plan(self, *, allow_reboot: bool = False, diff: bool = False, out: AnyPath | None = None) -> Report:
        with noting_inputs() as read:
            wanted = replace(self._options, command="plan", allow_reboot=allow_reboot, diff=diff)
            project = load_project(*self._files, wanted)
            report = conceal(self._perform(project, Recorder(project)))
        if out:
            save_plan(project, report, read, Path(out))
        return report

    def apply(
        self,
        *,
        gates: bool = False,
        diff: bool = False,
        accept_regression: bool = False,
        resume: bool = False,
        plan: AnyPath | None = None,
        wait_online: str | None = None,
        **rollout: "Unpack[Rollout]",
    ) -> Report:
        wanted = replace(
            self._rolling_out(rollout), gates=gates, diff=diff, accept_regression=accept_regression
        )
        wanted = replace(wanted, command="apply", resume=resume)
        if not plan:
            return self._run(wanted, wait_online=wait_online)
        saved = load_plan(path := Path(plan))
        with noting_inputs() as read:
            project = load_project(*self._files, wanted)

        def look(own: Project, recorder: Recorder) -> Report:
            return Run(own, recorder, lambda _: None).perform()

        return _waiting(
            project, lambda own: apply_plan(own, saved, path, read, look, self._perform), wait_online
        )

    def audit(
        self,
        *,
        fail_on: Literal["error", "warning", "info", "never"] = "warning",
        allow_pause: bool = False,
        fix: bool = False,
        check: bool = False,
        wait_online: str | None = None,
        **rollout: "Unpack[Rollout]",
    ) -> Report:
        from jetprov.audit import fix as repairs

        repairs.check_fix(fix, {"check": check, **rollout})
        wanted = replace(self._rolling_out(rollout), command="audit", gates=True, allow_pause=allow_pause)
        if not fix:
            return self._run(wanted, fail_on, wait_online)

        def perform(project: Project, recorder: Recorder, audit: "Audit | None") -> Report:
            return Run(project, recorder, warnings.warn, fail_on, audit).perform(self._progress)

        return _waiting(
            load_project(*self._files, wanted),
            lambda own: repairs.fix(own, fail_on, perform, check=check),
            wait_online,
        )

    def drift(
        self,
        *,
        accept: bool = False,
        gates: bool = False,
        allow_pause: bool = False,
        fix: bool = False,
        wait_online: str | None = None,
        **rollout: "Unpack[Rollout]",
    ) -> Report:
        check_fix(fix, accept, rollout)
        wanted = replace(self._rolling_out(rollout), command="drift", gates=gates, allow_pause=allow_pause)
        policy = Policy(accept=accept)

        def look(own: Project) -> Report:
            found = self._perform(own, Recorder(own, policy))
            return repair(own, found, policy, self._perform, None) if fix else found

        return _waiting(load_project(*self._files, wanted), look, wait_online)

    def rollback(self, run: str | None = None, *, allow_reboot: bool = False, force: bool = False) -> Report:
        return self._run(
            replace(self._options, command="rollback", run=run, allow_reboot=allow_reboot, force=force)
        )

    def _rolling_out(self, given: Rollout) -> Options:
        if unknown := sorted(given.keys() - Rollout.__annotations__):
            raise TypeError(f"there is no option '{unknown[0]}'")
        return replace(
            self._options,
            allow_reboot=given.get("allow_reboot", False),
            canary=given.get("canary"),
            gradual=not given.get("no_canary"),
            soak=given.get("soak", 0),
            max_failures=failure_limit(given.get("max_failures")),
            retry_rejected=given.get("retry_rejected", False),
        )

    def _run(self, options: Options, fail_on: str = "warning", wait_online: str | None = None) -> Report:
        project = load_project(*self._files, options)
        return _waiting(project, lambda own: self._perform(own, Recorder(own), fail_on), wait_online)

    def _perform(self, project: Project, recorder: Recorder, fail_on: str = "warning") -> Report:
        return Run(project, recorder, warnings.warn, fail_on).perform(self._progress)


def load(
    inventory: AnyPath,
    playbook: AnyPath | None = None,
    *,
    limit: str | None = None,
    extra_vars: Mapping[str, object] | None = None,
    tags: Sequence[str] = (),
    skip_tags: Sequence[str] = (),
    skip_gates: Sequence[str] = (),
    forks: int = Options.forks,
    password: str | None = None,
    become_password: str | None = None,
    accept_new_host_keys: bool = False,
    vault_password_file: AnyPath | None = None,
    state_dir: AnyPath | None = None,
    state: str | None = None,
    progress: Progress | None = None,
) -> Boards:
    """Raises InputError for a mistake in the files. It touches no board, and reads no ansible.cfg."""
    options = Options(
        command="plan",
        limit=limit,
        extra_vars=[json.dumps(extra_vars, default=_as_text)] if extra_vars else (),
        tags=_words(tags),
        skip_tags=_words(skip_tags),
        skip_gates=_words(skip_gates),
        forks=forks,
        password=password,
        become_password=become_password,
        accept_new_host_keys=accept_new_host_keys,
        vault_ids=[VaultId(os.fspath(vault_password_file))] if vault_password_file else (),
        state_dir=Path(state_dir) if state_dir else None,
        state_url=state,
    )
    return Boards(Path(inventory), Path(playbook) if playbook else None, options, progress)


def _waiting(project: Project, run: Callable[[Project], Report], wait_online: str | None) -> Report:
    return conceal(until_online(project, run, seconds_in(wait_online), lambda _: None))


def _as_text(value: object) -> str:
    if isinstance(value, date | Path):
        return str(value)
    raise InputError(f"extra_vars cannot hold a {type(value).__name__}", remedy="Give what YAML could hold.")


def _words(given: Sequence[str]) -> Sequence[str]:
    """A lone string would be taken for its letters."""
    return [given] if isinstance(given, str) else given
