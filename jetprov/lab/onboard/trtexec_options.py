"""Which flags each version of trtexec takes."""

Version = tuple[int, ...]

_ALWAYS, _NEVER = (0,), (99,)

# Flags, the first version that has them, and the first that does not. "=" marks those with a value.
_FLAGS: list[tuple[str, Version, Version]] = [
    ("loadEngine= saveEngine= onnx= useDLACore= allowGPUFallback plugins= verbose help", _ALWAYS, _NEVER),
    ("shapes= minShapes= optShapes= maxShapes= inputIOFormats= outputIOFormats= calib=", _ALWAYS, _NEVER),
    ("iterations= avgRuns= duration= warmUp= streams= sleepTime= percentile= device=", _ALWAYS, _NEVER),
    ("threads exportTimes= dumpProfile exportProfile= dumpOutput", _ALWAYS, _NEVER),
    ("fp16 int8", _ALWAYS, (11,)),
    ("deploy= model= output= uff= batch= maxBatch= explicitBatch buildOnly workspace=", _ALWAYS, (10,)),
    ("useSpinWait useCudaGraph loadInputs=", (7,), _NEVER),
    ("best", (7, 1), (11,)),
    ("noDataTransfers separateProfileRun", (7, 2), _NEVER),
    ("timingCacheFile=", (8,), _NEVER),
    ("dumpLayerInfo exportLayerInfo= profilingVerbosity= idleTime=", (8, 2), _NEVER),
    ("memPoolSize=", (8, 4), _NEVER),
    ("infStreams= skipInference", (8, 6), _NEVER),
    ("useProfile= getPlanVersionOnly", (10,), _NEVER),
]
_NUMBERS = {"iterations": 10, "avgRuns": 10, "duration": 3, "warmUp": 200, "idleTime": 0, "streams": 1}


def known_flags(version: Version) -> list[str]:
    return [flag for flags, first, end in _FLAGS if first <= version < end for flag in flags.split()]


class Options:
    def __init__(self, argv: list[str], version: Version) -> None:
        known = {f"--{flag.rstrip('=')}" for flag in known_flags(version)}
        self.given: dict[str, str] = {}
        self.errors: list[str] = []
        for word in argv:
            flag, _, value = ("--help" if word == "-h" else word).partition("=")
            if flag in known:
                self.given[flag[2:]] = value
            else:
                self.errors.append(f"Unknown option: {flag} {value}")
        if "infStreams" in self.given:
            self.given["streams"] = self.given.pop("infStreams")
        elif "streams" in self.given and version >= (8, 6):
            self.given["deprecatedStreams"] = ""
        try:
            self.numbers = {name: float(self.given.get(name, usual)) for name, usual in _NUMBERS.items()}
            self.dla_core = int(self.given["useDLACore"]) if "useDLACore" in self.given else None
        except ValueError:
            self.errors.append("stoi")
        if not self.errors and not self.has("loadEngine", "onnx"):
            self.errors.append("Model missing or format not recognized")

    def has(self, *flags: str) -> bool:
        return any(flag in self.given for flag in flags)

    def text(self, flag: str) -> str:
        return self.given.get(flag, "")

    def count(self, flag: str) -> int:
        return max(1, int(self.numbers[flag]))
