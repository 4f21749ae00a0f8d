"""`--report FILE`: the format follows from the extension, and a reader never sees half a file."""

import os
import tempfile
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.files import replacing
from jetprov.report.model import Report
from jetprov.report.redact import conceal
from jetprov.report.trends import Figure

FORMATS = {".json": "json", ".xml": "junit", ".md": "markdown", ".prom": "prometheus", ".html": "html"}
_FLAG = Origin("--report")


def format_of(path: Path) -> str:
    if found := FORMATS.get(path.suffix.lower()):
        return found
    choices = ", ".join(f"{suffix} ({name})" for suffix, name in FORMATS.items())
    raise InputError(f"the name '{path}' does not say which format to write", _FLAG, f"End it in {choices}.")


def render(report: Report, form: str, earlier: Sequence[Figure] = ()) -> str:
    """Only the page uses the gates' earlier figures."""
    if form not in FORMATS.values():
        raise InputError(f"there is no format '{form}'", remedy=f"Choose from {', '.join(FORMATS.values())}.")
    report = conceal(report)
    if form == "json":
        return report.to_json() + "\n"
    renderer = import_module(f"jetprov.report.formats.{form}")
    return str(renderer.render(report, earlier) if form == "html" else renderer.render(report))


def check_destination(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Tries what `write_whole` will do, so that a long run does not end with nowhere to put its report."""
    format_of(path)
    try:
        if os.path.realpath(path) in map(os.path.realpath, inputs):
            raise InputError(f"{path} is an input of this command", _FLAG, "Give the report another name.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file", _FLAG, "Give the report another name.")
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        remedy = "Make its folder first." if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"cannot write {path}: {error.strerror}", _FLAG, remedy) from None


def write_whole(path: Path, text: str) -> None:
    """A new file gets the umask's mode, since a collector or a web server is to read it."""
    try:
        with replacing(Path(os.path.realpath(path)), 0o600 if path.exists() else 0o666) as aside:
            aside.write_bytes(text.encode())
            if path.exists():
                aside.chmod(path.stat().st_mode)
    except OSError as error:
        raise JetprovError(f"cannot write {path}: {error.strerror}") from None
