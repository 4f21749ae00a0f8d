from collections.abc import Iterator, Sequence

from jetprov.facts.packages import PackageSurvey
from jetprov.findings import Finding
from jetprov.jetson.apt_guard import DESKTOP_DRIVER
from jetprov.rules._readings import Readings, Site, Steps, topic
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


@topic("the packages of the desktop driver")
def desktop_packages(site: Site) -> Steps[Sequence[str]]:
    survey = PackageSurvey(site.reader, DESKTOP_DRIVER)
    yield
    return sorted(survey.installed())


class DesktopDriver(Rule):
    """A package of NVIDIA's driver for desktop and server GPUs is installed.

    It has a `libcuda.so.1` or other libraries with the names of the BSP's. A program that loads those finds
    no GPU. Such packages come as dependencies, for example of Ubuntu's `nvidia-cuda-toolkit`.
    """

    name = "desktop-driver"
    severity = "warning"
    remedy = "Remove them with the apt module and 'state: absent'. Take CUDA from JetPack."
    needs = (topics.jetson, desktop_packages)

    def judge(self, board: Readings) -> Iterator[Finding]:
        if names := board[desktop_packages]:
            yield self.finding(
                f"the desktop driver can hide the BSP's: {', '.join(names)}", "dpkg lists them"
            )
