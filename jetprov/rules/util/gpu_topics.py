"""What rules can know of a board's inference: its engines, libraries, services and DLA."""

from collections.abc import Mapping, Sequence

from jetprov.cuda.drivers import Driver
from jetprov.cuda.targets import Target, driver_of_l4t
from jetprov.facts.gpu_discovery import Census, CensusSurvey, GpuService, TensorrtView, TensorrtViewSurvey
from jetprov.facts.gpu_driver import DriverSurvey
from jetprov.remote.reads import Glob
from jetprov.rules._readings import NotApplicable, OnlyRoot, Site, Steps, Unread, topic

# A user and its LD_LIBRARY_PATH, which together select a driver.
Selection = tuple[str, tuple[str, ...]]


def _census(site: Site) -> Steps[Census]:
    survey = site.survey(CensusSurvey, site.folders, site.is_root)
    yield
    return survey.census


census = topic("the engines and libraries")(_census)


@topic("the GPU")
def target(site: Site) -> Steps[Target]:
    """With the BSP's own driver."""
    jetson = site.jetson
    yield
    if not jetson.sm:
        raise Unread(f"the GPU of a {jetson.soc} is not known", "Upgrade jetprov.", "warning")
    return Target(jetson.sm, driver_of_l4t(jetson.l4t))


@topic("the services that use the GPU")
def services(site: Site) -> Steps[Sequence[GpuService]]:
    found = yield from _census(site)
    if not site.is_root:
        raise OnlyRoot("other users' processes and files")
    if not found.services:
        raise NotApplicable
    return found.services


@topic("the CUDA driver's build")
def drivers(site: Site) -> Steps[Mapping[Selection, Driver]]:
    """Asking opens the GPU, so it is done only for a service that has something cached."""
    found = yield from _census(site)
    wanted = {(one.user, one.library_path) for one in found.services if one.cache and one.cache.makers}
    surveys = {(user, path): DriverSurvey(site.reader, path, user) for user, path in wanted}
    yield
    return {selection: survey.driver() for selection, survey in surveys.items()}


@topic("TensorRT's answer")
def tensorrt_view(site: Site) -> Steps[TensorrtView]:
    if not site.jetson.tensorrt:
        raise NotApplicable
    survey = TensorrtViewSurvey(site.reader, with_dla=bool(site.jetson.dla_cores))
    yield
    return survey.view()


@topic("the DLA's device nodes")
def dla_nodes(site: Site) -> Steps[Sequence[str]]:
    nodes = site.reader.ask(Glob("/dev/nvhost-ctrl-nvdla[0-9]"))
    yield
    return nodes.value


def require_whole(found: Census, *more_gaps: str) -> None:
    """After what was found has been judged: what was not found is no pass."""
    if gaps := [*found.gaps, *more_gaps]:
        raise Unread(gaps[0], "jetson_audit_paths sets the folders that are searched.", "warning")
    if not found.as_root:
        raise OnlyRoot("other users' processes and files")
