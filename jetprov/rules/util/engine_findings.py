"""The base of the rules whose findings the engine makes, while it measures the gates."""

from collections.abc import Iterator
from dataclasses import replace

from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class AboutGates(Rule):
    needs = (topics.noted, topics.gates)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if not (gates := {gate.name: gate for gate in board[topics.gates]}):
            raise NotApplicable
        for found in board[topics.noted]:
            if found.rule == self.name:
                gate = gates[found.subject]
                figure = "took no figure" if gate.measured is None else f"measured {gate.measured:g}"
                limit = "" if gate.limit is None else f", with a limit of {gate.limit:g}"
                evidence = f"the {gate.type} gate {figure}{limit}"
                yield replace(found, evidence=evidence, remedy=found.remedy or self.remedy)
