"""Questions for the operator: `vars_prompt` and `pause`."""

import getpass
import sys
import threading

from jetprov.engine.project.loader import Project
from jetprov.errors import InputError
from jetprov.playbook.model import Prompt
from jetprov.redaction import hide
from jetprov.templating.scope import UNKNOWN

_TERMINAL = threading.Lock()


def ask(question: str, echo: bool) -> str | None:
    """None where there is nobody to ask."""
    if not sys.stdin.isatty():
        return None
    with _TERMINAL:
        if echo:
            # Standard output may be a report.
            print(f"{question}: ", end="", file=sys.stderr, flush=True)
            return sys.stdin.readline().rstrip("\n")
        try:
            answer = getpass.getpass(f"{question}: ")
        except EOFError:
            return None
    hide(answer)
    return answer


def answer_prompts(project: Project) -> None:
    """All before any board is touched."""
    for play in project.playbook.plays:
        for prompt in play.prompts:
            if play.variables[prompt.name] is UNKNOWN and prompt.name not in project.extra_vars:
                assert isinstance(play.variables, dict)
                play.variables[prompt.name] = _answer(prompt)


def _answer(prompt: Prompt) -> object:
    answer = ask(prompt.question, not prompt.private)
    while answer and prompt.confirm and ask("The same again", not prompt.private) != answer:
        answer = ask(f"They differ. {prompt.question}", not prompt.private)
    if answer is None and prompt.default is None:
        message = f"there is no terminal to ask for '{prompt.name}'"
        raise InputError(message, prompt.origin, f"Pass -e {prompt.name}=VALUE.")
    return answer if answer or prompt.default is None else prompt.default
