"""The drop-in that points a service at its ComputeCache, with room for all of it."""

from jetprov.cuda.compute_cache import DEFAULT_LIMIT, LARGEST_LIMIT
from jetprov.errors import JetprovError
from jetprov.facts.services import Service


def drop_in_path(unit: str) -> str:
    # The last in order, so that it wins over the unit's other drop-ins.
    return f"/etc/systemd/system/{unit}.d/zz-jetprov-compute-cache.conf"


def settings_for(service: Service, root: str, shipped: int, total: int) -> dict[str, str]:
    """A limit that is enough stays, and others double, so that a few new entries cause no change."""
    needed = min(max(2 * shipped, total), LARGEST_LIMIT)
    own = service.environment.get("CUDA_CACHE_MAXSIZE", "")
    enough = own.isascii() and own.isdigit() and int(own) >= needed
    limit = own if enough else str(max(DEFAULT_LIMIT, 1 << (needed - 1).bit_length()))
    settings = {"CUDA_CACHE_PATH": root, "CUDA_CACHE_MAXSIZE": limit}
    if service.environment.get("CUDA_CACHE_DISABLE") == "1":
        raise JetprovError(f"{service.name} sets CUDA_CACHE_DISABLE=1, so it reads no cache", "Remove that.")
    for name in service.from_files & settings.keys():
        if service.environment[name] != settings[name]:
            raise JetprovError(
                f"{service.name} takes {name} from an EnvironmentFile=, which no drop-in can override",
                f"Remove it there, or set it to {settings[name]}.",
            )
    return settings


def drop_in_text(settings: dict[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%"})
    lines = [f'Environment="{name}={value.translate(escapes)}"\n' for name, value in settings.items()]
    return "# Written by jetprov.\n[Service]\n" + "".join(lines)
