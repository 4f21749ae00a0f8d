"""The base of the rules whose judgement is in `cuda.verdicts`, where `inspect` finds it too."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from jetprov.cuda.binaries import count_images
from jetprov.cuda.fatbin import CUBIN, PTX
from jetprov.cuda.verdicts import judge
from jetprov.findings import Finding
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule, listed
from jetprov.rules.util import gpu_topics


class AboutGpuCode(Rule):
    remedy = "Rebuild it for the board's GPU."
    needs = (gpu_topics.census, gpu_topics.target)

    def judge(self, board: Readings) -> Iterator[Finding]:
        census = board[gpu_topics.census]
        for path, code in census.code.items():
            users = sorted({service.unit for service in census.services if path in service.loaded})
            cubins, ptx = (", ".join(count_images([code], kind)) or "none" for kind in (CUBIN, PTX))
            evidence = f"cubins: {cubins}; PTX: {ptx}" + (f"; loaded by {listed(users)}" if users else "")
            judged = board.once((judge, path), partial(judge, [code], board[gpu_topics.target]))
            for found in self.own(judged.findings(path), evidence, path):
                # A library that only lies on the disk may be meant for another machine.
                yield found if users else replace(found, severity="warning")
        gpu_topics.require_whole(census, *census.unreadable)
        if not census.code:
            raise NotApplicable
