"""`jetson_engine`: a TensorRT engine, prebuilt or built from ONNX."""

import posixpath
from dataclasses import dataclass, replace

from jetprov.errors import InputError, JetprovError, NotInstalled, UnreadableOutput
from jetprov.facts.dla import HolderSurvey
from jetprov.facts.in_container import Place
from jetprov.facts.services import Service, ServiceSurvey
from jetprov.facts.tensorrt import INSTALL_TRTEXEC, ContainerTensorrtSurvey, TensorrtSurvey
from jetprov.findings import Finding
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.jetson._services import check_none_failed, restarts
from jetprov.modules.jetson.engine._arguments import EngineArguments
from jetprov.modules.jetson.engine._build import Build, EngineCache
from jetprov.modules.jetson.engine._metadata import Recipe, Record, parse_record
from jetprov.modules.util.file_plan import (
    PUBLIC_FILE,
    PUBLIC_FOLDER,
    OwnerSurvey,
    PathSurvey,
    Placement,
    Seen,
)
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Query, ReadText, Stat
from jetprov.remote.steps import Attributes, Remove, Run
from jetprov.tensorrt import commands, layers, plan_header, trtexec
from jetprov.tensorrt.releases import Release, dotted

_VERIFY_SECONDS = 600


@dataclass(frozen=True)
class _State:
    seen: Seen
    attributes: Attributes
    release: Release
    trtexec: str | None
    dla_holders: list[str]
    # What is to be at `dest`. None while it has yet to be built.
    engine: Content | None
    # Those of `restart` that exist. One that is not there yet will start with the new engine.
    services: list[Service]
    # Of a prebuilt engine.
    header: plan_header.Header | None = None
    # Of a built one: what it is to be made of, the record on the board, and that of `engine`.
    recipe: Recipe | None = None
    deployed: Record | None = None
    record: Record | None = None


class JetsonEngine(Module[EngineArguments, _State]):
    """Deploys a prebuilt engine, or builds one on one board of each kind and hands it to the rest."""

    name = "jetson_engine"
    Arguments = EngineArguments
    mends_stale = True

    def __init__(self, arguments: EngineArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        argument = "src" if arguments.src else "onnx"
        self._source = arguments.src or arguments.onnx or ""
        self._dest = posixpath.normpath(arguments.dest)
        self._record_path = f"{self._dest}.jetprov.json"
        self._cache_dir = sources.cache_dir
        self._place = Place(arguments.image, None, tuple(arguments.plugins)) if arguments.image else None
        self._local: Content | None = None
        self._built_here: Build | None = None
        self._seen_running: set[str] = set()
        if arguments.remote_src:
            return
        path = sources.find(argument, self._source, "files", arguments.relative_to)
        try:
            self._local = sources.files.content(path)
            with path.open("rb") as file:
                self._header = plan_header.parse_header(file.read(plan_header.SIZE))
        except OSError as error:
            raise InputError(f"cannot read '{path}': {error.strerror}", sources.origin_of(argument)) from None
        defect = plan_header.defect(self._header, self._local.size)
        if defect and (arguments.src or self._header.is_lfs_pointer):
            raise InputError(
                f"'{self._source}' {defect}", sources.origin_of(argument), "Fetch the whole file."
            )

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted, jetson = self.arguments, situation.require_jetson()
        if wanted.dla_core is not None and wanted.dla_core >= (jetson.dla_cores or 0):
            raise JetprovError(
                f"this board has no DLA core {wanted.dla_core}", "Leave 'dla_core' out for it."
            )
        paths = PathSurvey(board, files=[self._dest, self._record_path])
        owners, place = OwnerSurvey(board, wanted), self._place
        tensorrt = ContainerTensorrtSurvey(board, place) if place else TensorrtSurvey(board)
        holding = None if wanted.dla_core is None else HolderSurvey(board, wanted.dla_core)
        deployed = board.ask(ReadText(self._record_path))
        users = [ServiceSurvey(board, name) for name in wanted.restart]
        on_board = [*([] if self._local else [self._source]), *([] if place else wanted.plugins)]
        replies = {path: board.ask(Stat(path, follow=True, digest=True)) for path in on_board}
        files = {path: _content(path, reply.value) for path, reply in replies.items()}
        try:
            release = tensorrt.release()
        except NotInstalled as error:
            raise MissingPrerequisite(error.message, "Put it there first, with 'docker_image'.") from None
        if release is None and place:
            raise JetprovError(f"{place} has no TensorRT", "Name the image that loads the engine.")
        if release is None:
            raise MissingPrerequisite("TensorRT is not installed", "Add 'tensorrt' to jetson_packages.")
        source = self._local or files[self._source]
        holders = holding.holders() if holding else []
        services = [service for survey in users if (service := survey.service())]
        self._seen_running |= {service.name for service in services if service.running}
        state = _State(
            paths.seen(), owners.attributes(), release, tensorrt.trtexec(), holders, source, services
        )
        if wanted.src:
            return replace(state, header=self._header if self._local else _header_of(board, self._source))
        recipe = Recipe(
            model=source.sha256,
            flags=commands.build_flags(wanted.settings, release),
            plugins=_digests_in(board, place, wanted.plugins)
            if place
            else [files[path].sha256 for path in wanted.plugins],
            tensorrt=dotted(release),
            module=jetson.module or jetson.part_number or jetson.model or jetson.soc,
        )
        return self._with_engine(
            replace(state, engine=None, recipe=recipe, deployed=parse_record(deployed.value))
        )

    def _with_engine(self, state: _State) -> _State:
        assert state.recipe
        record, found = state.deployed, state.seen[self._dest]
        if record and record.recipe == state.recipe and found and found.sha256 == record.sha256:
            return replace(
                state, record=record, engine=Content(record.sha256, record.size, OnBoard(self._dest))
            )
        cache = EngineCache(self._cache_dir, state.recipe)
        if record := cache.record():
            source = OnBoard(self._built_here.engine) if self._built_here else cache.engine
            return replace(state, record=record, engine=Content(record.sha256, record.size, source))
        return state

    def diff(self, state: _State, situation: Situation) -> Change:
        before: dict[str, object] = {"path": self._dest}
        before |= state.deployed.recipe.model_dump() if state.deployed else {}
        after = {"path": self._dest, **(state.recipe.model_dump() if state.recipe else {})}
        if state.engine is None:
            message = f"to be built: {self._why(state)}"
            stand_in = [Run(["trtexec", f"--onnx={self._source}"])]
            return Change(before, after, stand_in, [], message=message, needs_procuring=True)
        self._require_fit(state, state.engine)
        placement = Placement(state.seen)
        placement.folder(posixpath.dirname(self._dest), PUBLIC_FOLDER)
        placement.file(self._dest, state.engine, state.attributes)
        result: dict[str, object] = {"sha256": state.engine.sha256}
        if state.record:
            placement.file(self._record_path, Content.of(state.record.model_dump_json() + "\n"), PUBLIC_FILE)
            result |= {"loadables": state.record.loadables, "gpu_layers": state.record.gpu_layers}
        else:
            placement.absent(self._record_path)
        if placement.steps and self._built_here:
            placement.steps.append(Remove(self._built_here.folder))
        after |= placement.after.get(self._dest, {}) | result
        users = state.services if self._dest in placement.after else []
        return Change(
            before | placement.before.get(self._dest, {}) if placement.steps else after,
            after,
            [*placement.steps, *restarts(users)],
            [*placement.undo, *restarts(users, check=False)],
            after_undo=restarts(users),
            message=f"built: {self._why(state)}" if placement.steps and self._built_here else "",
            findings=self._findings(state, is_new=bool(placement.steps)),
            result={"dest": self._dest, **result},
        )

    def procure(self, state: _State, workshop: BuildContext) -> None:
        assert state.recipe
        cache = EngineCache(self._cache_dir, state.recipe)
        workshop.doing("waiting for the engine's build")
        with workshop.turns.take(("engine", state.recipe.key)):
            if cache.record():
                return
            if state.trtexec is None:
                raise JetprovError("trtexec is not installed", INSTALL_TRTEXEC)
            workshop.doing(f"building {posixpath.basename(self._dest)}")
            build = Build(workshop, state.recipe)
            try:
                model = self._local or self._source
                record = build.run(state.trtexec, model, self.arguments.build_timeout, self._place)
                # Before the other boards get it.
                self._verify(workshop.reader, state, build.engine)
                cache.store(record, build.download(record))
                self._require_placement(record)
            except JetprovError:
                build.clear()
                raise
            self._built_here = build

    def prove(self, board: Reader, state: _State) -> None:
        if not self._built_here:
            self._verify(board, state, self._dest)
        check_none_failed(board, sorted(self._seen_running))

    def _verify(self, board: Reader, state: _State, engine: str) -> None:
        wanted = self.arguments
        if wanted.verify and state.trtexec and not state.dla_holders:
            subject = commands.Subject(engine, wanted.dla_core, wanted.opt_shapes, tuple(wanted.plugins))
            arguments = commands.inference(subject, commands.Pace(), state.release)
            query = Query([state.trtexec, *arguments], _VERIFY_SECONDS)
            place = self._place and replace(self._place, readable=(*self._place.readable, engine))
            outcome = place.require_started(board.get(place.program(query))) if place else board.get(query)
            if outcome.timed_out:
                raise JetprovError(outcome.summary("trtexec"))
            trtexec.require_inference(outcome.output, outcome.code)

    def _why(self, state: _State) -> str:
        if not state.deployed or not state.recipe:
            return f"{self._dest} " + ("was not built by jetprov" if state.seen[self._dest] else "is missing")
        moved = [name for name, value in state.recipe if value != getattr(state.deployed.recipe, name)]
        return f"its {' and '.join(moved)} changed" if moved else f"{self._dest} was changed or removed"

    def _require_fit(self, state: _State, engine: Content) -> None:
        if state.record:
            self._require_placement(state.record)
        elif state.header:
            mismatch = self.arguments.check_header and plan_header.mismatch(state.header, state.release)
            if problem := plan_header.defect(state.header, engine.size) or mismatch:
                remedy = "Give 'onnx' instead of 'src', and each kind of board gets its own build."
                raise JetprovError(f"{self._source} {problem}", remedy)

    def _require_placement(self, record: Record) -> None:
        most_layers, most_loadables = self.arguments.max_gpu_layers, self.arguments.max_loadables
        remedy = "Replace the layers that the DLA cannot run, or raise the limit."
        if record.loadables is None:
            if most_layers is not None or most_loadables:
                raise JetprovError("the build's log does not say where the layers went", "Drop the limit.")
        elif not record.loadables:
            raise JetprovError(f"no layer runs on the DLA: {_fallen(record)}", "Leave 'dla_core' out.")
        elif most_layers is not None and len(record.gpu_layers) > most_layers:
            raise JetprovError(f"{_fallen(record)} (at most {most_layers} may)", remedy)
        elif most_loadables and record.loadables > most_loadables:
            message = f"the engine has {record.loadables} loadables (at most {most_loadables})"
            raise JetprovError(f"{message}: {_fallen(record)}", remedy)

    def _findings(self, state: _State, *, is_new: bool) -> list[Finding]:
        found = []
        if state.record and state.record.gpu_layers and self.arguments.max_gpu_layers is None:
            remedy = "Set 'max_gpu_layers' to accept that many, and to refuse more."
            message = f"{self._dest}: {_fallen(state.record)}"
            found.append(Finding("engine-gpu-fallback", "warning", message, remedy))
        asked = self.arguments.settings.precision
        if state.record and asked != "fp32" and not commands.chooses_precision(state.release):
            message = f"{self._dest} has the precision of its model: TensorRT 11 cannot convert it to {asked}"
            remedy = f"Export the ONNX model in {asked}. Then leave 'precision' out, or waive this finding."
            found.append(Finding("engine-precision-from-model", "warning", message, remedy))
        if is_new and self.arguments.verify and (state.dla_holders or not state.trtexec):
            why = (
                f"its DLA is in use by {', '.join(state.dla_holders)}"
                if state.trtexec
                else "trtexec is missing"
            )
            remedy = "Add an engine_loads gate, with 'pause_services' for a busy DLA."
            found.append(Finding("engine-not-verified", "warning", f"{self._dest} is not run: {why}", remedy))
        return found


def _fallen(record: Record) -> str:
    return f"{len(record.gpu_layers)} layer(s) fell back to the GPU: {layers.named(tuple(record.gpu_layers))}"


def _content(path: str, found: FileInfo | None) -> Content:
    if not found or not found.sha256:
        raise MissingPrerequisite(f"the board has no file {path}")
    return Content(found.sha256, found.size, OnBoard(path))


def _digests_in(board: Reader, place: Place, paths: list[str]) -> list[str]:
    """A plugin may be the image's own."""
    if not paths:
        return []
    sums = board.get(place.program(Query(["sha256sum", "--", *paths], live=True)))
    return [line[:64] for line in place.require_started(sums).answer("reading the plugins").splitlines()]


def _header_of(board: Reader, path: str) -> plan_header.Header:
    digits = board.get(Query(["od", "-An", "-vtx1", f"-N{plan_header.SIZE}", path])).answer("od")
    try:
        return plan_header.parse_header(bytes.fromhex(digits))
    except ValueError:
        raise UnreadableOutput(f"the start of {path}", digits) from None
