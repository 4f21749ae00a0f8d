"""A run as a person sees it. Importing rich takes a twentieth of a short run, so --json never comes here."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console

from jetprov.engine.project.loader import Project
from jetprov.report.model import Report
from jetprov.report.terminal.audit import print_audit
from jetprov.report.terminal.lines import Lines
from jetprov.report.terminal.live import LiveView
from jetprov.report.terminal.recap import print_recap
from jetprov.report.terminal.text import plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit, from the thread of a board that is in the middle of a change."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def new_console() -> Console:
    return _Console(highlight=False)


@contextmanager
def watching(project: Project, console: Console | None, verbose: bool) -> Iterator[Lines]:
    console = console or new_console()
    view = (LiveView if console.is_terminal else Lines)(console, project.options.command == "plan", verbose)
    # What these find is told once, at the end.
    view.silent = project.options.mode.inspects and not verbose
    with view.display if isinstance(view, LiveView) else nullcontext():
        yield view


def print_report(report: Report, verbose: bool) -> None:
    (print_audit if report.command == "audit" else print_recap)(new_console(), report, verbose=verbose)


def warn(message: str) -> None:
    Console(stderr=True).print(plain(f"warning: {message}"), soft_wrap=True)
