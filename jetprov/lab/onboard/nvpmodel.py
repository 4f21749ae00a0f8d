"""The stand-in for nvpmodel. Like the real program, it prints everything to a buffered standard output."""

import errno
import getopt
import os
import signal
import sys
import time

from . import drivers, state
from .nvpmodel_conf import Mode, Setting, UndefinedParameter, read_conf

STATUS = "/var/lib/nvpmodel/status"
CONF_IN_USE = "/var/lib/nvpmodel/conf_file_path"

_INVALID, _FAILED = 234, 255
_RB_AUTOBOOT = 0x01234567
_BAD_STATUS = f"Invalid power mode set in {STATUS}, using default settings."
_LONG_FLAGS = {"--query": "-q", "--mode": "-m", "--parse": "-p", "--conf": "-f", "--help": "-h"}
_USAGE = """Usage: nvpmodel [-h] [--verbose] [-q] [-p] [-m MODE] [-f CONF]
  -q, --query    show the saved power mode
  -p, --parse    only read the conf
  -m, --mode     apply and save a power mode
  -f, --conf     use this conf from now on; alone, apply the saved or default mode
  -d             r32 only: set the fan's profile
  --force        after r32: reboot without asking, where the change needs it"""


class _Failure(Exception):
    def __init__(self, status: int, *lines: str) -> None:
        self.status = status
        self.lines = lines


def main(argv: list[str], major: int) -> int:
    long_flags = ["query", "mode=", "parse", "conf=", "help", "verbose", *["force"] * (major > 32)]
    try:
        pairs, _ = getopt.gnu_getopt(argv, "qpm:f:h" + "d:" * (major == 32), long_flags)
    except getopt.GetoptError:
        pairs = []
    flags = {_LONG_FLAGS.get(flag, flag): value for flag, value in pairs}
    if "-h" in flags or not flags.keys() - {"--verbose", "--force"}:
        print(_USAGE)
        return 0
    try:
        if not flags.get("-m", "0").isdecimal():
            raise _Failure(_INVALID, "Bad parameter for -m | --mode")
        _Nvpmodel(flags, major).run()
    except _Failure as failure:
        _complain(*failure.lines)
        return failure.status
    return 0


def _complain(*lines: str) -> None:
    for line in lines:
        print(f"NVPM ERROR: {line}")


class _Nvpmodel:
    def __init__(self, flags: dict[str, str], major: int) -> None:
        self.flags = flags
        self.major = major
        self.closing_error = f"optMask is {('-m' in flags) + 2 * ('-f' in flags)}, no request for power mode"
        self.conf_path = self._conf_in_use()
        self._read_conf()
        self._read_status()

    def run(self) -> None:
        if "-p" in self.flags:
            self._list_modes()
        elif "-q" in self.flags:
            self._query()
        elif "-d" in self.flags:
            self._choose_fan(self.flags["-d"])
        elif "-m" not in self.flags:
            self._change(self.saved or self.conf.modes[self.conf.default])
        elif (number := int(self.flags["-m"])) in self.conf.modes:
            self._change(self.conf.modes[number])
        else:
            raise _Failure(_INVALID, f"request for bad power mode {number}", self.closing_error)

    def _conf_in_use(self) -> str:
        """A conf is recorded at once, before anything shows that it is good or that it will be applied."""
        path = self.flags.get("-f")
        if not path:
            try:
                return state.read_text(CONF_IN_USE).strip()
            except OSError:
                print("Failed to read config file path, try default")
                path = "/etc/nvpmodel.conf"
        if os.access(os.path.dirname(CONF_IN_USE), os.W_OK):
            state.write_text(CONF_IN_USE, path)
        return path

    def _read_conf(self) -> None:
        self._verbose(f"Config file: {self.conf_path}")
        try:
            self.conf = read_conf(self.conf_path, next_kernel=self.major > 32)
        except (OSError, ValueError) as error:
            if isinstance(error, UndefinedParameter) and self.major == 35:
                os.kill(os.getpid(), signal.SIGSEGV)
            reason = "null input file!" if isinstance(error, OSError) else str(error)
            raise _Failure(_INVALID, reason, f"Failed to parse {self.conf_path}", _BAD_STATUS) from error
        self._verbose(f"parsing done for {self.conf_path}")

    def _read_status(self) -> None:
        words = state.read_text(STATUS).split() if os.path.exists(STATUS) else None
        fields = dict(word.partition(":")[::2] for word in words or ())
        number = fields.get("pmode", "")
        self.saved = self.conf.modes.get(int(number)) if number.isdecimal() else None
        if words and not self.saved:
            _complain(_BAD_STATUS)
        # An empty status loses the conf's default profile, and an absent one does not.
        self.fan = fields.get("fmode") or (words != [] and self.conf.fan_default) or "fanNull"

    def _list_modes(self) -> None:
        for mode in self.conf.modes.values():
            self._verbose(f"POWER_MODEL: ID={mode.id} NAME={mode.name}")
            for setting in mode.settings:
                self._verbose(f"{setting.param} {setting.arg} {setting.path} {self._wanted(setting)}")
        self._verbose(f"PM_CONFIG: DEFAULT={self.conf.modes[self.conf.default].name}({self.conf.default})")
        if "--verbose" not in self.flags:
            print(f"succeed to parse file {self.conf_path}.\nTry --verbose option to show more info.")

    def _query(self) -> None:
        if self.major == 32:
            print("NVPM WARN: fan mode is not set!" if self.fan == "fanNull" else f"NV Fan Mode:{self.fan}")
        if self.saved:
            prefix = "NVPM VERB: Current mode: " if "--verbose" in self.flags else ""
            print(f"{prefix}NV Power Mode: {self.saved.name}\n{self.saved.id}")
            for setting in self.saved.settings if self.major == 32 or prefix else ():
                self._compare(setting)
        else:
            print("NVPM WARN: power mode is not set!")
        # Even a query does this.
        self._write_fan()

    def _compare(self, setting: Setting) -> None:
        row = f"PARAM {setting.param}: ARG {setting.arg}: PATH {setting.path}"
        try:
            real = drivers.read(setting.path)
        except OSError as error:
            _complain(f"Error opening {setting.path}: {error.errno}", f"failed to read {row}")
            return
        if setting.path == "/dev/null":
            self._verbose(f"Don't refer to {setting.param} sysfs when using nvidia.ko")
            real = "1"
        self._verbose(f"{row}: REAL_VAL: {real} CONF_VAL: {self._wanted(setting)}")

    def _change(self, mode: Mode) -> None:
        refused = [one for one in mode.settings if _is_refused(one) and self._prompts_for(one)]
        if not refused:
            self._apply(mode)
            return
        if self.major < 36:
            _complain(f"Error writing {refused[0].value} to {refused[0].path}: {self._refusal}")
        elif self.major < 38:
            print("NVPM WARN: Golden image context is already created")
        if "--force" in self.flags:
            print("Automatically rebooting to reflect the mode change")
        else:
            self._ask_for_reboot(mode)
        self._save(mode)
        print("NVPM WARN: rebooting..", flush=True)
        self._reboot()

    def _prompts_for(self, mask: Setting) -> bool:
        """From r36 on, the reports of a failure at boot show a failed write and no prompt."""
        return os.geteuid() == 0 and (mask.arg == "TPC_PG_MASK" if self.major < 36 else "-m" in self.flags)

    @property
    def _refusal(self) -> int:
        return errno.ENODEV if self.major == 32 else errno.EBUSY

    def _ask_for_reboot(self, mode: Mode) -> None:
        print(f"NVPM WARN: Reboot required for changing to this power mode: {mode.id}")
        offered, accepted = ("YES", [b"YES"]) if self.major == 32 else ("YES/yes", [b"YES", b"yes", b"y"])
        print(f"NVPM WARN: DO YOU WANT TO REBOOT NOW? enter {offered} to confirm:")
        answer = sys.stdin.buffer.readline() if sys.stdin else b""
        if not answer:
            raise _Failure(_INVALID, "bad input!", self.closing_error)
        if answer.strip() not in accepted:
            raise _Failure(_INVALID, self.closing_error)

    def _reboot(self) -> None:
        """r32 makes the system call itself, so no service is stopped. It ends the board's PID namespace."""
        if self.major > 32:
            os.system("/usr/bin/systemctl --no-block reboot 2>/dev/null")
            return
        import ctypes

        time.sleep(1)
        ctypes.CDLL(None).reboot(_RB_AUTOBOOT)

    def _apply(self, mode: Mode) -> None:
        board = state.hardware()
        # A setting that fails does not stop those after it.
        written = [self._write(board, setting) for setting in mode.settings]
        if os.geteuid() == 0:
            drivers.settle(board)
        if not all(written):
            _complain("failed to set power mode!", self.closing_error)
        self._write_fan()
        if not all(written):
            raise _Failure(_FAILED)
        self._save(mode)

    def _write(self, board: state.Hardware, setting: Setting) -> bool:
        param, arg, path, _ = setting
        value = self._wanted(setting)
        try:
            if _is_refused(setting):
                raise OSError(self._refusal, "the mask is fixed")
            if arg.endswith("_PG_MASK"):
                drivers.set_mask(board, arg, path, value)
            else:
                drivers.write(path, value)
        except OSError as error:
            refused = error.errno in (errno.EBUSY, errno.ENODEV, errno.EINVAL)
            _complain(
                f"Error {f'writing {value} to' if refused else 'opening'} {path}: {error.errno}",
                f"failed to write PARAM {param}: ARG {arg}: PATH: {path} VAL: {value}",
            )
            return False
        return True

    def _choose_fan(self, fan: str) -> None:
        if fan not in ("quiet", "cool"):
            _complain(f"Fan mode '{fan}' is not the supported fan profile mode!")
            return
        self.fan = fan
        self._write_fan()
        self._save(self.saved or self.conf.modes[self.conf.default])

    def _write_fan(self) -> None:
        for path in state.FAN_PROFILES if self.major == 32 and self.fan != "fanNull" else ():
            try:
                drivers.write(path, self.fan)
            except OSError as error:
                _complain(f"Error opening {path}: {error.errno}", f"Fan failed to set mode:{self.fan}")
                return

    def _save(self, mode: Mode) -> None:
        try:
            state.write_text(STATUS, f"pmode:{mode.id:04d}" + f" fmode:{self.fan}" * (self.major == 32))
        except OSError as error:
            raise _Failure(_FAILED, f"Error opening {STATUS}: {error.errno}") from error

    def _wanted(self, setting: Setting) -> str:
        no_cap = 2**31 - 1 if self.major == 32 else 2**63 - 1
        return str(no_cap) if setting.value == "-1" else setting.value

    def _verbose(self, line: str) -> None:
        if "--verbose" in self.flags:
            print(f"NVPM VERB: {line}")


def _is_refused(setting: Setting) -> bool:
    return setting.arg.endswith("_PG_MASK") and drivers.refuses_mask(setting.arg, setting.value)
