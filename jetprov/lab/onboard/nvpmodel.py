"""The stand-in for nvpmodel."""

import errno
import getopt
import os
import sys

from . import drivers, state
from .nvpmodel_conf import Conf, Mode, Setting, read_conf

STATUS = "/var/lib/nvpmodel/status"
CONF_IN_USE = "/var/lib/nvpmodel/conf_file_path"

_INVALID, _FAILED = 234, 255
_LONG_FLAGS = {"--query": "-q", "--mode": "-m", "--parse": "-p", "--conf": "-f", "--help": "-h"}
_USAGE = """Usage: nvpmodel [-h] [--verbose] [-q] [-p] [-m MODE] [--force] [-f CONF]
  -q, --query    show the saved power mode
  -p, --parse    only read the conf
  -m, --mode     apply and save a power mode
  -f, --conf     use this conf; alone, apply the saved or default mode
  --force        reboot without asking, where the change needs it"""


class _Failure(Exception):
    def __init__(self, status: int, *lines: str) -> None:
        self.status = status
        self.lines = lines


def main(argv: list[str], major: int) -> int:
    long_flags = ["query", "mode=", "parse", "conf=", "help", "verbose", "force"]
    try:
        pairs, _ = getopt.gnu_getopt(argv, "qpm:f:h" + "d:" * (major == 32), long_flags)
    except getopt.GetoptError as error:
        print(f"nvpmodel: {error}", file=sys.stderr)
        print(_USAGE)
        return _INVALID
    flags = {_LONG_FLAGS.get(flag, flag): value for flag, value in pairs}
    if "-h" in flags or not flags.keys() - {"--verbose", "--force"}:
        print(_USAGE)
        return 0
    try:
        _Nvpmodel(flags, major).run()
    except _Failure as failure:
        sys.stdout.flush()
        for line in failure.lines:
            print(f"NVPM ERROR: {line}", file=sys.stderr)
        return failure.status
    return 0


class _Nvpmodel:
    def __init__(self, flags: dict[str, str], major: int) -> None:
        self.flags = flags
        self.major = major
        self.closing_error = f"optMask is {1 if '-m' in flags else 2}, no request for power mode"
        self.conf_path = flags.get("-f") or self._conf_in_use()
        self.conf = self._read_conf()
        fields = state.read_text(STATUS).split() if os.path.exists(STATUS) else []
        self.saved = {name: value for name, _, value in (field.partition(":") for field in fields)}

    def run(self) -> None:
        if "-p" in self.flags:
            self._list_modes()
        elif "-q" in self.flags:
            self._query()
        elif "-m" in self.flags:
            self._change(self._mode(self.flags["-m"]))
        elif "-d" in self.flags:
            self._set_fan(self.flags["-d"])
        else:
            self._apply(self._mode(self.saved.get("pmode", str(self.conf.default))))

    def _conf_in_use(self) -> str:
        try:
            return state.read_text(CONF_IN_USE).strip()
        except OSError as error:
            raise _Failure(_FAILED, f"Error opening {CONF_IN_USE}: {error.errno}") from error

    def _read_conf(self) -> Conf:
        self._verbose(f"Config file: {self.conf_path}")
        try:
            conf = read_conf(self.conf_path, next_kernel=self.major > 32)
        except OSError as error:
            raise _Failure(_FAILED, f"Failed to open {self.conf_path}: {error.errno}") from error
        except ValueError as error:
            raise _Failure(_FAILED, str(error), f"Failed to parse {self.conf_path}") from error
        self._verbose(f"parsing done for {self.conf_path}")
        return conf

    def _mode(self, text: str) -> Mode:
        if not text.isdecimal() or int(text) not in self.conf.modes:
            raise _Failure(_FAILED, f"request for bad power mode {text.lstrip('0') or 0}", self.closing_error)
        return self.conf.modes[int(text)]

    def _list_modes(self) -> None:
        for mode in self.conf.modes.values():
            self._verbose(f"POWER_MODEL: ID={mode.id} NAME={mode.name}")
            for setting in mode.settings:
                self._verbose(f"{setting.param} {setting.arg} {setting.path} {self._wanted(setting)}")
        self._verbose(f"PM_CONFIG: DEFAULT={self.conf.modes[self.conf.default].name}({self.conf.default})")

    def _query(self) -> None:
        if self.major == 32:
            fan = self.saved.get("fmode", "fanNull")
            print("NVPM WARN: fan mode is not set!" if fan == "fanNull" else f"NV Fan Mode:{fan}")
        if "pmode" not in self.saved:
            print("NVPM WARN: power mode is not set!")
            return
        mode = self._mode(self.saved["pmode"])
        prefix = "NVPM VERB: Current mode: " if "--verbose" in self.flags else ""
        print(f"{prefix}NV Power Mode: {mode.name}\n{mode.id}")
        if self.major == 32 or "--verbose" in self.flags:
            for setting in mode.settings:
                self._compare(setting)

    def _compare(self, setting: Setting) -> None:
        row = f"PARAM {setting.param}: ARG {setting.arg}: PATH {setting.path}"
        try:
            real = drivers.read(setting.path)
        except OSError as error:
            raise _Failure(
                _FAILED, f"Error opening {setting.path}: {error.errno}", f"failed to read {row}"
            ) from error
        if setting.path == "/dev/null":
            self._verbose(f"Don't refer to {setting.param} sysfs when using nvidia.ko")
            real = "1"
        self._verbose(f"{row}: REAL_VAL: {real} CONF_VAL: {self._wanted(setting)}")

    def _change(self, mode: Mode) -> None:
        if not any(map(_needs_reboot, mode.settings)):
            self._apply(mode)
            return
        if self.major < 38:
            print("NVPM WARN: Golden image context is already created")
        if "--force" in self.flags:
            print("Automatically rebooting to reflect the mode change")
        else:
            self._ask_for_reboot(mode)
        self._save(mode)
        print("NVPM WARN: rebooting..", flush=True)
        os.system("/usr/bin/systemctl --no-block reboot 2>/dev/null")

    def _ask_for_reboot(self, mode: Mode) -> None:
        print(f"NVPM WARN: Reboot required for changing to this power mode: {mode.id}")
        print("NVPM WARN: DO YOU WANT TO REBOOT NOW? enter YES/yes to confirm:", flush=True)
        answer = sys.stdin.buffer.readline() if sys.stdin else b""
        if not answer:
            raise _Failure(_INVALID, "bad input!", self.closing_error)
        if answer.strip() not in (b"YES", b"yes"):
            raise _Failure(_INVALID, self.closing_error)

    def _apply(self, mode: Mode) -> None:
        board = state.hardware()
        try:
            for setting in mode.settings:
                self._write(board, setting)
        finally:
            # The settings before a failing one stay applied.
            if os.geteuid() == 0:
                drivers.settle(board)
        self._save(mode)

    def _write(self, board: state.Hardware, setting: Setting) -> None:
        param, arg, path, _ = setting
        value = self._wanted(setting)
        try:
            if _needs_reboot(setting):
                raise OSError(errno.EBUSY if self.major >= 36 else errno.ENODEV, "the mask is fixed")
            if arg.endswith("_PG_MASK"):
                drivers.set_mask(board, arg, path, value)
            else:
                drivers.write(path, value)
        except OSError as error:
            refused = error.errno in (errno.EBUSY, errno.ENODEV, errno.EINVAL)
            raise _Failure(
                _FAILED,
                f"Error {f'writing {value} to' if refused else 'opening'} {path}: {error.errno}",
                f"failed to write PARAM {param}: ARG {arg}: PATH: {path} VAL: {value}",
                "failed to set power mode!",
                self.closing_error,
            ) from error

    def _set_fan(self, fan: str) -> None:
        if fan not in ("quiet", "cool"):
            raise _Failure(_FAILED, f"request for bad fan mode {fan}")
        self.saved["fmode"] = fan
        self._save(self._mode(self.saved.get("pmode", str(self.conf.default))))

    def _save(self, mode: Mode) -> None:
        status = f"pmode:{mode.id:04d}"
        if self.major == 32:
            status += f" fmode:{self.saved.get('fmode') or self.conf.fan_default or 'fanNull'}"
        try:
            state.write_text(STATUS, status)
            state.write_text(CONF_IN_USE, self.conf_path)
        except OSError as error:
            raise _Failure(_FAILED, f"Error opening {error.filename}: {error.errno}") from error

    def _wanted(self, setting: Setting) -> str:
        no_cap = 2**31 - 1 if self.major == 32 else 2**63 - 1
        return str(no_cap) if setting.value == "-1" else setting.value

    def _verbose(self, line: str) -> None:
        if "--verbose" in self.flags:
            print(f"NVPM VERB: {line}")


def _needs_reboot(setting: Setting) -> bool:
    return setting.arg.endswith("_PG_MASK") and drivers.refuses_mask(setting.arg, setting.value)
