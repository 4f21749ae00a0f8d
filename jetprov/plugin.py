"""All that a package needs to add a module, a gate or a rule. docs/extending.md tells how."""

from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import Glob, Query, ReadBytes, ReadText, Stat
from jetprov.board.steps import Attributes, MakeFolder, Remove, Restore, Run, Symlink, Write
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.findings import Finding
from jetprov.gates.contract import Gate, GateArguments, Measurement
from jetprov.jetson.facts import JetsonFacts
from jetprov.language.schema import Arguments
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.rules import gpu_topics, topics
from jetprov.rules.contract import FleetRule, Rule
from jetprov.rules.readings import NotApplicable, Readings, Site, Steps, Unread, topic

__all__ = [
    "Arguments",
    "Attributes",
    "Change",
    "Content",
    "Finding",
    "FleetRule",
    "Gate",
    "GateArguments",
    "Glob",
    "JetprovError",
    "JetsonFacts",
    "MakeFolder",
    "Measurement",
    "Module",
    "NotApplicable",
    "Query",
    "ReadBytes",
    "ReadText",
    "Reader",
    "Readings",
    "Remove",
    "Restore",
    "Rule",
    "Run",
    "Site",
    "Situation",
    "Sources",
    "Stat",
    "Steps",
    "Symlink",
    "Unread",
    "UnreadableOutput",
    "Write",
    "gpu_topics",
    "topic",
    "topics",
]
