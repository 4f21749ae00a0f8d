from dataclasses import asdict

from jetprov.explain.contract import Explanation, Kind
from jetprov.explain.kinds.trtexec import timing_sentence
from jetprov.tensorrt.timings import parse_exported_times


class TrtexecTimes(Kind):
    name = "trtexec-times"
    title = "the file of trtexec --exportTimes"
    sign = r'"startComputeMs"'
    companions = r"^\[(?=\n\{)"

    def explain(self, text: str, command: str) -> Explanation:
        values = asdict(parse_exported_times(text[: text.rfind("]") + 1] or text))
        return Explanation(
            values, [timing_sentence(values), "Up to TensorRT 8.4, these include the warm-up."]
        )
