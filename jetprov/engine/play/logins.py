"""The ports and users that a playbook declares for a board, beside those that the run connected with."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from jetprov.engine.project import settings
from jetprov.engine.project.variables import Variables
from jetprov.errors import InputError
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import NotKnownYet, Scope
from jetprov.transport.target import Target


def declared_logins(variables: Variables, current: Target) -> list[Target]:
    """From the inventory, the keywords and `vars` of plays and tasks, and `set_fact`, wherever they stand."""
    targets = []
    with only_guessing():
        for scope in _scopes(variables):
            with suppress(InputError, NotKnownYet):
                target = settings.target_of(variables.host, settings.connection_of(scope), variables.project)
                targets.append(replace(target, user=target.user or current.user))
    return targets


def _scopes(variables: Variables) -> Iterator[Scope]:
    yield variables.before_connecting(None)
    for play in variables.project.plays_by_host[variables.host]:
        yield variables.before_connecting(play)
        for task in (task for task in play.tasks() if not task.delegate_to):
            scope = variables.scope(play, task)
            with suppress(InputError, NotKnownYet):
                facts = task.arguments(scope) if task.module == "set_fact" else {}
                declared = {name for name in (*task.variables, *facts) if str(name).startswith("ansible_")}
                user = {"ansible_user": task.remote_user} if task.remote_user else {}
                if declared or user:
                    yield scope.child(user, facts)
