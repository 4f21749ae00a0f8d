"""All that a package needs to add a module, a gate or a rule. docs/extending.md tells how."""

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.findings import Finding
from jetprov.gates.contract import Gate, GateArguments, Measurement
from jetprov.jetson.facts import JetsonFacts
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.parsing.arguments import Arguments
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Query, ReadBytes, ReadText, Stat
from jetprov.remote.steps import Attributes, MakeFolder, Remove, Restore, Run, Symlink, Watched, Write
from jetprov.rules._readings import NotApplicable, Readings, Site, Steps, Unread, topic
from jetprov.rules.contract import FleetRule, Repair, Rule
from jetprov.rules.util import gpu_topics, topics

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
    "Repair",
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
    "Watched",
    "Write",
    "gpu_topics",
    "topic",
    "topics",
]
