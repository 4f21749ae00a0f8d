from collections.abc import Iterator, Sequence

from jetprov.findings import Finding
from jetprov.remote.reads import Query
from jetprov.rules._readings import Readings, Site, Steps, topic
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

_PREFIXES = "/usr/local /root/.local /home/*/.local /home/*/* /home/*/.venv /opt/* /opt/*/* /opt/*/.venv"
# Reading the file takes no time, and importing torch takes seconds and much memory.
_FIND = f"""
for prefix in {_PREFIXES}; do
    set -- "$@" "$prefix"/lib/python3*/*-packages/torch/version.py
done
grep -lsE '^cuda(: .*)? = None' "$@"
exit 0
"""


@topic("the builds of PyTorch")
def torches_without_cuda(site: Site) -> Steps[Sequence[str]]:
    found = site.reader.ask(Query(["sh", "-c", _FIND]))
    yield
    return [path.removesuffix("/version.py") for path in found.value.answer("grep").splitlines()]


class TorchWithoutCuda(Rule):
    """A PyTorch that was built without CUDA is installed.

    pip takes such a build from PyPI when a package depends on `torch`, and replaces NVIDIA's with it. Models
    then run on the CPU. The rule looks in `/usr/local`, and in environments at the top of the homes and of
    `/opt`.
    """

    name = "torch-without-cuda"
    severity = "warning"
    remedy = "Install NVIDIA's wheel for this JetPack with the pip module, which then keeps it."
    needs = (topics.jetson, torches_without_cuda)

    def judge(self, board: Readings) -> Iterator[Finding]:
        for folder in board[torches_without_cuda]:
            yield self.finding(
                f"{folder} cannot use the GPU", "its version.py has 'cuda = None'", subject=folder
            )
