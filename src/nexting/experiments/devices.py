"""Finding the device that a sweep names."""

import re
from typing import Any

import jax

from nexting.errors import InputError


def find_device(name: str | None) -> Any:
    """JAX would go on with the CPU in the place of a missing GPU, so a name must be met."""
    found = re.fullmatch(r"([a-z]+)(?::(\d+))?", name) if isinstance(name, str) else None
    if name is not None and not found:
        raise InputError(f'device must be like "cpu", "gpu" or "gpu:1", not {name!r}.')
    platform, number = found.groups() if found else (None, 0)
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError) as error:
        known = ", ".join(f"{each.platform}:{k}" for k, each in enumerate(jax.local_devices()))
        raise InputError(
            f"JAX finds no device {name!r}, only {known}. For an NVIDIA card it needs its CUDA "
            'plugin: pip install "jax[cuda13]", or "jax[cuda12]" for an older driver.'
        ) from error


def device_name(name: str | None) -> str:
    device = find_device(name)
    kind = "" if device.device_kind == device.platform else f" ({device.device_kind})"
    return f"{device.platform.upper()}{kind}, with JAX {jax.__version__}"
