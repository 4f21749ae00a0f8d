from jetprov.rules.util.engine_findings import AboutGates


class GateFailed(AboutGates):
    """One of the board's [gates](gates.md) failed.

    The subject is the gate's name.
    """

    name = "gate-failed"
    severity = "error"
    remedy = "'jetprov drift' shows what has changed on the board since it was last good."
