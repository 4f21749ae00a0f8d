from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import container_topics, topics


def _generation(release: str) -> str:
    """L4T 34 is the preview of 35."""
    return release.partition(".")[0].replace("34", "35")


class ImageOtherL4t(Rule):
    """A running container's image was built for another major release of L4T than the board has.

    The GPU's driver comes from the board, and the image's CUDA may not work with it. The image's release is
    taken from its `L4T_VERSION`, a tag such as `r36.2.0`, or its apt source. One with none is not judged.
    """

    name = "image-other-l4t"
    severity = "warning"
    remedy = "Use an image for the board's JetPack, or prove this one with a gate that has 'container'."
    needs = (container_topics.docker, topics.l4t)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for one in board[container_topics.docker].containers:
            if one.l4t and _generation(one.l4t[0]) != _generation(board[topics.l4t]):
                yield self.finding(
                    f"the image of the container {one.name} is for L4T {one.l4t[0]}",
                    f"{one.image} says so in {one.l4t[1]}, and the board has {board[topics.l4t]}",
                    subject=one.name,
                )
