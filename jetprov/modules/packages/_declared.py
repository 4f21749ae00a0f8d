"""The versions that variables declare. They bind apt in any playbook, also before they are pinned."""

from pydantic import TypeAdapter, ValidationError

from jetprov.errors import JetprovError
from jetprov.jetson.pins import Declaration
from jetprov.modules.contract import Sources
from jetprov.parsing.arguments import Version

_VARIABLES = (
    "[jetson_l4t | default(none), jetson_kernel | default(none), jetson_packages | default({}, true)]"
)


def declared_versions(sources: Sources) -> Declaration:
    shape = TypeAdapter(tuple[Version | None, Version | None, dict[str, Version]])
    try:
        l4t, kernel, packages = shape.validate_python(sources.evaluate(_VARIABLES))
    except ValidationError:
        raise JetprovError(
            "jetson_l4t, jetson_kernel or jetson_packages holds something that is not a version",
            "Run 'jetprov validate' without a playbook, which names the line.",
        ) from None
    return Declaration(l4t, kernel, {name.lower(): version for name, version in packages.items()})
