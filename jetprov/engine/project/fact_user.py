"""Whose `ansible_env` and `ansible_user_*` a task sees: those of the user who last gathered the facts."""

from collections.abc import Mapping, Sequence

from jetprov.facts.system import USER_FACTS, Logins
from jetprov.playbook.model import Play, Task, tasks_in
from jetprov.templating.scope import Scope

Gatherer = Play | Task


def gatherers(plays: Sequence[Play]) -> dict[Gatherer, Gatherer]:
    """For each play and task, the play or `setup` task that has gathered the facts by then."""
    found: dict[Gatherer, Gatherer] = {}
    latest: Gatherer | None = None
    for play in plays:
        latest = play if play.gather_facts is not False else latest
        found[play] = latest or play
        for task in tasks_in(play.steps):
            found[task] = latest or play
            if task.module in ("setup", "gather_facts") and not (task.delegate_to or task.says("filter")):
                latest = task
    return found


def facts_under_become(gatherer: Gatherer, scope: Scope, logins: Logins, login: str) -> Mapping[str, object]:
    """The facts that differ from the login's. It is empty if the gatherer does not become another user."""
    user = gatherer.user_in(scope)
    if user in (None, login):
        return {}
    account = logins.account(str(user))
    facts: dict[str, object] = dict(zip(USER_FACTS, account or (), strict=False))
    if account:
        facts |= dict.fromkeys(("real_user_id", "effective_user_id"), account.uid)
        facts |= dict.fromkeys(("real_group_id", "effective_group_id"), account.gid)
        own = {"HOME": account.home, "USER": account.name, "LOGNAME": account.name, "SHELL": account.shell}
        facts["env"] = {"SUDO_USER": login, **logins.agent_environment, **own}
    else:
        facts = dict.fromkeys((*USER_FACTS, "env"), logins.refusal(str(user)))
    return {f"ansible_{name}": value for name, value in facts.items()}
