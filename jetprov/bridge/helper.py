# SPDX-License-Identifier: GPL-3.0-or-later
#
# This file imports Ansible, and so, unlike the rest of jetprov, it is under the GNU General Public License:
# you may redistribute and modify it under version 3 of that licence, or any later version. It comes with no
# warranty. The licence is at https://www.gnu.org/licenses/gpl-3.0.txt.
"""A program for Ansible's Python. It runs Ansible's plugins for jetprov, which never imports it.

Standard input is a socket, over which jetprov passes one more socket for each request. There, each line is a
JSON object. The request comes first. The helper may then send any number of `run` messages, each a command
for the board that jetprov answers, and ends with `value` or `error`.
"""

import base64
import contextlib
import importlib
import json
import os
import re
import shlex
import socket
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from ansible import module_utils, template
from ansible.errors import AnsibleActionSkip, AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugins
from ansible.plugins.connection import ConnectionBase
from ansible.utils.collection_loader import AnsibleCollectionConfig
from ansible.utils.plugin_docs import get_docstring
from ansible.vars.clean import clean_facts

if hasattr(template, "trust_as_template"):
    from ansible._internal._task import TaskContext

    as_template, as_data, RENDERING = template.trust_as_template, lambda value: value, {}

    def task_context(task, variables):
        if hasattr(TaskContext, "create"):
            return TaskContext.create(task, variables, variables.get("inventory_hostname", "board"))
        return TaskContext(task)

else:
    # Before 2.19, all text is a template unless it is marked.
    from ansible.utils.unsafe_proxy import wrap_var as as_data

    as_template, RENDERING = str, {"convert_data": False}

    def task_context(_task, _variables):
        return contextlib.nullcontext()


PIECE = 3 << 18
# Ansible is not made for threads. A request gives up its turn only while it waits for a board.
TURN = threading.Lock()
FOLDERS = []


class Board(ConnectionBase):
    """Hands each command to jetprov, which has the login and acts as the task's user."""

    transport = _load_name = "jetprov"
    has_pipelining = always_pipeline_modules = True

    def __init__(self, context, line):
        super().__init__(context, None)
        self._line = line
        self._shell.set_options(direct={"remote_tmp": "/tmp"})

    def get_option(self, option, hostvars=None):
        return {"pipelining": True}[option]

    def exec_command(self, cmd, in_data=None, sudoable=True):
        send(self._line, {"run": cmd, "stdin": (in_data or b"").decode()})
        TURN.release()
        try:
            answer = json.loads(self._line.readline())
        finally:
            TURN.acquire()
        return answer["code"], answer["stdout"].encode(), answer["stderr"].encode()

    def _must(self, command, stdin=None):
        code, stdout, stderr = self.exec_command(command, stdin)
        if code:
            raise AnsibleError(f"a file could not be transferred: {stderr.decode()}")
        return stdout

    def put_file(self, in_path, out_path):
        with open(in_path, "rb") as file:
            self._must(f"base64 -d > {shlex.quote(out_path)}", base64.b64encode(file.read(PIECE)))
            while piece := file.read(PIECE):
                self._must(f"base64 -d >> {shlex.quote(out_path)}", base64.b64encode(piece))

    def fetch_file(self, in_path, out_path):
        source = shlex.quote(in_path)
        with open(out_path, "wb") as file:
            while piece := self._must(
                f"test -r {source} && tail -c +{file.tell() + 1} {source} | head -c {PIECE} | base64"
            ):
                file.write(base64.b64decode(piece))

    def _connect(self):
        return self

    def close(self):
        pass


def send(line, message):
    line.write(json.dumps(message, default=simplified).encode() + b"\n")
    line.flush()


def simplified(value):
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def take_folders(folders):
    if new := [folder for folder in folders if folder not in FOLDERS]:
        FOLDERS.extend(new)
        for folder in new:
            plugins.add_all_plugin_dirs(folder)
        with_collections = [one for one in FOLDERS if os.path.isdir(os.path.join(one, "collections"))]
        if set(new) & set(with_collections):
            AnsibleCollectionConfig.playbook_paths = with_collections


def resolve(name, collections=None):
    """The module's context, and the name of the action plugin that runs it, if it has one."""
    module = plugins.module_loader.find_plugin_with_context(name, collection_list=collections)
    if module.resolved and module.action_plugin:
        return module, module.action_plugin
    has_action = plugins.action_loader.has_plugin(name, collection_list=collections)
    return module, name if has_action else None


def describe(request, _line):
    name = request["name"]
    collections = [*request["collections"], "ansible.legacy"] if request["collections"] else None
    module, action = resolve(name, collections)
    if not module.resolved and not action:
        return None
    found = module
    if not module.resolved:
        found = plugins.action_loader.find_plugin_with_context(name, collection_list=collections)
    path, collection = found.plugin_resolved_path, found.plugin_resolved_collection
    source, manual = Path(path).read_text(errors="replace"), {}
    # A module needs no documentation, and may not even be Python.
    with contextlib.suppress(Exception):
        manual = get_docstring(path, plugins.fragment_loader, collection_name=collection, is_module=True)[0]
    manual = manual or {}
    options = manual.get("options") or {}
    support = (manual.get("attributes") or {}).get("check_mode", {}).get("support")
    declares = re.search(r"""^[^#\n]*\bsupports_check_mode["']?\s*[=:]\s*True""", source, re.M)
    basic = Path(module_utils.__file__).with_name("basic.py").read_text()
    return {
        "name": found.resolved_fqcn if collection else "ansible.legacy." + name.rpartition(".")[2],
        "path": path,
        "options": [one for key, about in options.items() for one in (key, *about.get("aliases", ()))],
        "has_action": bool(action),
        "has_check_mode": support != "none" and bool(declares or (action and support in ("full", "partial"))),
        "sets_facts": bool(re.search(r"""ansible_facts\s*=|["']ansible_facts["']""", source)),
        "oldest_python": list(map(int, re.search(r"_PY3?_MIN = .*?\((\d), (\d+)\)", basic).groups())),
    }


def prepared(request):
    loader = DataLoader()
    loader.set_basedir(request["search_path"][-1])
    variables = {name: as_data(value) for name, value in request["variables"].items()}
    for name in request["unknown"]:
        variables[name] = as_template(f"{{{{ undef('jetprov cannot pass {name} to this plugin') }}}}")
    return loader, variables, template.Templar(loader=loader, variables=variables)


def act(request, line):
    loader, variables, templar = prepared(request)
    task, context = Task(), PlayContext()
    task.action, task.args = request["name"], as_data(request["arguments"])
    task.check_mode, task.diff, task.environment = request["check"], request["diff"], []
    # Otherwise the module writes its arguments to the board's log.
    task.no_log = True
    task.set_loader(loader)
    task.get_search_path = lambda: request["search_path"]
    context.executable = "/bin/sh"
    board = Board(context, line)
    # Another shell around a command would show the command in the board's process list.
    board.allow_executable = "executable" in request["arguments"]
    with task_context(task, variables):
        action = plugins.action_loader.get(
            resolve(task.action)[1] or "ansible.legacy.normal",
            task=task,
            connection=board,
            play_context=context,
            loader=loader,
            templar=templar,
            shared_loader_obj=plugins,
        )
        try:
            result = dict(action.run(task_vars=variables))
        except AnsibleActionSkip as reason:
            result = {"skipped": True, "msg": str(reason)}
        except AnsibleError as error:
            result = {"failed": True, "msg": str(error)}
        finally:
            action.cleanup()
    if isinstance(result.get("ansible_facts"), Mapping):
        result["ansible_facts"] = clean_facts(result["ansible_facts"])
    internal = ("invocation", "exception", "deprecations")
    return {key: value for key, value in result.items() if key not in internal and key[:9] != "_ansible_"}


def has_plugin(request, _line):
    loader = getattr(plugins, request["kind"] + "_loader")
    if request["kind"] == "lookup":
        return loader.has_plugin(request["name"])
    with contextlib.suppress(KeyError):
        return loader.get(request["name"]) is not None
    return False


def evaluate(request, _line):
    source = as_template(f"{{{{ [{request['expression']}] | to_json }}}}")
    return json.loads(prepared(request)[2].template(source, **RENDERING))[0]


def find_collection(request, _line):
    with contextlib.suppress(ImportError, IndexError):
        return list(importlib.import_module("ansible_collections." + request["name"]).__path__)[0]  # noqa: RUF015
    return None


VERBS = {verb.__name__: verb for verb in (describe, act, has_plugin, evaluate, find_collection)}


def serve(connection):
    with contextlib.suppress(OSError, ValueError), connection, connection.makefile("rwb") as line:
        request = json.loads(line.readline())
        with TURN:
            try:
                take_folders(request["folders"])
                answer = {"value": VERBS[request["verb"]](request, line)}
            except Exception as error:
                answer = {"error": str(error) if isinstance(error, AnsibleError) else repr(error)}
            send(line, answer)


def main():
    door = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    plugins.init_plugin_loader()
    while descriptors := socket.recv_fds(door, 1, 1)[1]:
        os.set_inheritable(descriptors[0], False)
        threading.Thread(target=serve, args=[socket.socket(fileno=descriptors[0])], daemon=True).start()


if __name__ == "__main__":
    main()
