from jetprov.rules.util.engine_findings import AboutGates


class GateNotMeasured(AboutGates):
    """One of the board's gates could not be measured, which is not a pass.

    An audit stops no workload without `--allow-pause`. It is a warning for a gate with `optional: true`. The
    subject is the gate's name.
    """

    name = "gate-not-measured"
    severity = "error"
    remedy = "Remove the obstacle, or mark the gate 'optional: true'."
