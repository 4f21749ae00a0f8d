"""What the modules that only steer a run have in common: they neither read nor change a board."""

from jetprov.board.reader import Reader
from jetprov.modules.contract import ArgumentsT, Module, Situation


class Control(Module[ArgumentsT, None]):
    def observe(self, board: Reader, situation: Situation) -> None:
        return None
