"""A rule: a topic reads the board, and the rule judges what was read."""

from collections.abc import Iterator

from jetprov.plugin import Finding, Query, Readings, Rule, Site, Steps, topic


@topic("the environment of nvargus-daemon")
def argus_environment(site: Site) -> Steps[list[str]]:
    shown = site.reader.ask(Query(["systemctl", "show", "--property=Environment", "nvargus-daemon"]))
    # All topics share one round trip here.
    yield
    return shown.value.answer("systemctl show").removeprefix("Environment=").split()


class ArgusLeftDebugging(Rule):
    """The camera daemon still has a debugging setting."""

    name = "argus-left-debugging"
    severity = "warning"
    remedy = "Take it out of the unit's environment, and restart nvargus-daemon."
    needs = (argus_environment,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if "enableCamPclLogs=1" in board[argus_environment]:
            yield self.finding("nvargus-daemon writes debugging logs", "enableCamPclLogs=1")
