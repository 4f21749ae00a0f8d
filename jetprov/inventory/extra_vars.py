"""The values of -e: `name=value` pairs, JSON or YAML, and `@file`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from jetprov.errors import Origin
from jetprov.inventory.variable_files import load_variables
from jetprov.parsing.error_collector import Mistakes, expect_mapping
from jetprov.parsing.key_values import parse_pairs
from jetprov.parsing.values import Map, Text, merged
from jetprov.parsing.yaml_loader import parse_yaml

_ORIGIN = Origin("--extra-vars")


def parse_extra_vars(values: Sequence[str]) -> Mapping[str, object]:
    mistakes = Mistakes()
    layers = []
    for value in values:
        with mistakes.collect():
            layers.append(_parse(value.strip()))
    mistakes.raise_any()
    return merged(*layers, origin=_ORIGIN)


def _parse(value: str) -> Map:
    if value.startswith("@"):
        return load_variables(Path(os.path.expanduser(value[1:])))
    if re.match(r"[{\[]|---|[^\s=]+:\s", value):
        return expect_mapping(parse_yaml(value, _ORIGIN.source), "the value of -e", _ORIGIN)
    return parse_pairs(Text(value, _ORIGIN))
