"""The JSON Schema of the report. docs/report.schema.json is a copy."""

import json
from typing import Any

from jetprov.report.cuda_model import CudaReport


def report_schema() -> dict[str, Any]:
    """Of every command that reaches boards. Unknown keys are allowed, since later releases add some."""
    # The widest report: the keys of `jit` and `cache capture` are optional additions to a host's.
    schema: dict[str, Any] = json.loads(
        json.dumps(CudaReport.model_json_schema(mode="serialization")).replace("CudaHostReport", "HostReport")
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "jetprov report",
        "required": ["format", *schema["required"]],
    }
