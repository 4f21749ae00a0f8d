from jetprov.explain.contract import Explanation, Kind, counted
from jetprov.findings import Finding
from jetprov.jetson import packages

# Every board has these, so one that is not listed is not held.
_ON_EVERY_BOARD = (
    packages.CORE,
    packages.BOOTLOADER,
    "nvidia-l4t-cuda",
    "nvidia-l4t-init",
    "nvidia-l4t-tools",
)


class AptHolds(Kind):
    name = "apt-holds"
    title = "the output of apt-mark showhold"
    sign = r"^nvidia-l4t-[a-z0-9+.-]+$"
    companions = r"^(?=\S*[-\d])[a-z][a-z0-9+.-]+$"
    is_free_text = False

    def explain(self, text: str, command: str) -> Explanation:
        held = text.split()
        result = Explanation(
            {"held": held}, [f"{counted(len(held), 'name')} of packages, taken to be the held ones."]
        )
        if free := [name for name in _ON_EVERY_BOARD if name not in held]:
            message = "only a part of the BSP is held, so an upgrade would mix two releases"
            remedy = "Set jetson_l4t and apply: that holds and pins all of it."
            result.findings.append(
                Finding(
                    "bsp-partly-held", "warning", message, remedy, evidence=f"not held: {', '.join(free)}"
                )
            )
        return result
