"""The manual's examples. The tutorial and the Python example run on a board; the rest go as far as one."""

import itertools
import json
import re
import shlex
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import typer
import yaml

from inventory.lab.make_payload import make_cache, make_library
from jetprov.cli.main import app
from jetprov.engine.fleet.runner import Fleet
from jetprov.engine.project.loader import load_project
from jetprov.engine.project.options import Options
from jetprov.lab.access import new_key
from jetprov.lab.profiles import load_profile
from tests.ansible_tools import write_files
from tests.driving import Workspace, jetprov

ROOT = Path(__file__).parents[1]
COLLECTION = "collections/ansible_collections/community/general"
ANY_MODULE = "from ansible.module_utils.basic import AnsibleModule\n"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text())


def examples(*languages):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (language, text) in enumerate(blocks(page), 1)
        if language in languages
    ]


def command_lines(text):
    """The words that follow `jetprov`, up to a redirection."""
    for line in re.findall(r"(?m)(?:^|\| )\s*(?:\$ |Example: |sudo )?jetprov (.*)", text.replace("\\\n", "")):
        words = shlex.split(line, comments=True)
        yield list(itertools.takewhile(lambda word: word not in (">", ">>", "<", "|", "||", "&&"), words))


def parse(words, command):
    while hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context("jetprov", words)


def help_texts(command):
    yield command.help or ""
    for inner in getattr(command, "commands", {}).values():
        yield from help_texts(inner)


def test_every_command_line_in_the_manual_and_the_help_is_accepted():
    command = typer.main.get_command(app)
    shown = [example.values[0] for example in examples("sh", "console")]
    lines = [words for text in (*shown, *help_texts(command)) for words in command_lines(text)]
    assert len(lines) > 50
    for words in lines:
        parse(words, command)


@pytest.fixture(scope="module")
def payload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("payload")
    return make_library(folder / "libany.so"), make_cache(folder / "cache")


@pytest.mark.parametrize("text", examples("yaml"))
def test_a_yaml_example_passes_the_checks_before_the_boards(text, tmp_path, payload, monkeypatch):
    # A download becomes a local file, and nothing may ask for a server.
    text = re.sub(r"src: https://\S+\n *checksum: sha256:[0-9a-f]{64}", "src: downloaded/", text)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *asked, **_: pytest.fail(f"it asked for {asked[0]}"))
    data = next(yaml.load_all(text, yaml.BaseLoader))
    (tmp_path / "example.yml").write_text(text)
    if isinstance(data, dict) and "release" in data:
        assert load_profile(str(tmp_path / "example.yml"))
        return
    for name in re.findall(r"\b(?:(?:src|onnx|conf): \"?|lookup\('file', ')([\w./-]+)", text):
        stand_in(tmp_path, name, *payload)
    for role in re.findall(r"roles: \[(\w+)\]", text):
        (tmp_path / f"roles/{role}/tasks").mkdir(parents=True)
        (tmp_path / f"roles/{role}/tasks/main.yml").write_text("[]")
    for name in re.findall(r"^- community\.general\.(\w+):", text, re.MULTILINE):
        write_files(tmp_path, {f"{COLLECTION}/plugins/modules/{name}.py": ANY_MODULE})
    if "my_module" in text:
        write_files(tmp_path, {"library/my_module.py": ANY_MODULE})
    secrets = [f"{name}=a-secret" for name in re.findall(r"{{ (vault_\w+) }}", text)]
    inventory, playbook = tmp_path / "inventory.yml", None
    hosts = {entry["hosts"] for entry in data if "hosts" in entry} if isinstance(data, list) else set()
    inventory.write_text(yaml.safe_dump({group: {"hosts": {"board": None}} for group in hosts or ["all"]}))
    if isinstance(data, list):
        playbook = tmp_path / ("example.yml" if hosts else "play.yml")
        handlers = [{"name": name, "debug": {"msg": name}} for name in set(re.findall(r"notify: (.*)", text))]
        play = {"hosts": "all", "tasks": [{"import_tasks": "example.yml"}], "handlers": handlers}
        (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    elif "all" in data:
        inventory = tmp_path / "example.yml"
    else:
        (tmp_path / "group_vars").mkdir()
        (tmp_path / "group_vars/all.yml").write_text(text)
    assert (
        Fleet(load_project(inventory, playbook, Options(command="plan", extra_vars=secrets))).report().hosts
    )


def write_image(path):
    """As `docker save` writes one that has no layers."""
    config = {"architecture": "arm64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": []}}
    manifest = [{"Config": "config.json", "RepoTags": ["app:2.1"], "Layers": []}]
    files = {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)}
    folder = write_files(path.with_suffix(""), files)
    with tarfile.open(path, "w") as archive:
        for name in files:
            archive.add(folder / name, name)


def stand_in(folder, name, library, cache):
    """A file of the kind that an example names."""
    path = folder / name
    if name.startswith("/") or path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if "cache" in name.lower():
        path.symlink_to(cache)
    elif name.endswith(".tar.gz"):
        with tarfile.open(path, "w:gz") as archive:
            archive.add(library, library.name)
    elif path.suffix == ".tar":
        write_image(path)
    elif path.suffix == ".pub":
        path.write_text(new_key().public)
    elif path.suffix:
        path.write_bytes(library.read_bytes() if path.suffix == ".so" else b"text\n" * 20)
    else:
        path.mkdir()
        (path / library.name).write_bytes(library.read_bytes())


@pytest.mark.long
def test_the_tutorial_runs_as_written(start_lab, tmp_path):
    folder, ran = tmp_path, 0
    tutorial = [block for block in blocks(ROOT / "docs/getting-started.md") if block[0] != "text"]
    for language, text in tutorial:
        if language == "yaml":
            file = folder / text.partition("\n")[0].removeprefix("# ")
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
            continue
        for line in text.splitlines():
            if line.startswith("cd "):
                folder /= line.removeprefix("cd ")
                continue
            (words,) = command_lines(line)
            if words[:2] == ["lab", "up"]:
                # So that the boards end with the test, whatever happens.
                start_lab(*words[3:], directory=folder / words[2])
                continue
            code = re.search(r"# exits (\d)", line)
            jetprov(*words, cwd=folder).expect(int(code[1]) if code else 0)
            ran += 1
    assert ran > 10


def test_the_python_example_runs_as_written(start_lab, tmp_path):
    work = Workspace(start_lab("orin-nano-36.4.3"), tmp_path)
    program = next(text for language, text in blocks(ROOT / "docs/extending.md") if language == "python")
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "['Set the power mode and clocks']" in done.stdout
    assert work.sh("systemctl is-enabled jetprov-clocks") == "enabled"
