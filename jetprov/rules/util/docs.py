"""The rules' manual, from their docstrings."""

import inspect

from jetprov.errors import InputError, did_you_mean
from jetprov.rules.contract import Rule
from jetprov.rules.util.evaluate import all_rules


def _text(rule: Rule) -> str:
    repairs = type(rule).repair is not Rule.repair
    repair = f"\n\n`audit --fix` repairs this. {inspect.getdoc(rule.repair)}" if repairs else ""
    return (inspect.getdoc(rule) or "") + repair


def _summary(rule: Rule) -> str:
    return _text(rule).partition("\n")[0]


def entry(name: str) -> str:
    if not (rule := all_rules().get(name)):
        raise InputError(f"there is no rule '{name}'", remedy=did_you_mean(name, all_rules()))
    return f"{name} ({rule.severity})\n\n{_text(rule)}\n\nRemedy: {rule.remedy}"


def listing() -> str:
    width = max(map(len, all_rules()))
    return "\n".join(
        f"{name:{width}}  {rule.severity:7}  {_summary(rule)}" for name, rule in all_rules().items()
    )


def page() -> str:
    rules = all_rules()
    rows = [f"| [`{name}`](#{name}) | {rule.severity} | {_summary(rule)} |" for name, rule in rules.items()]
    blocks = [
        "# Rules",
        "What an [audit](audit.md) looks for. Written by `python scripts/rules.py > docs/rules.md`.",
        "\n".join(["| Rule | Severity | Fires when |", "|---|---|---|", *rows]),
        *(f"## {name}\n\n{_text(rule)}\n\n**Remedy:** {rule.remedy}" for name, rule in rules.items()),
    ]
    return "\n\n".join(blocks) + "\n"
