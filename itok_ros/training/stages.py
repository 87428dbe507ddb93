"""The stages that `itok train` knows, by name. Only the chosen one is imported."""

import inspect
import math
import pkgutil
from collections.abc import Mapping
from typing import Any

from itok_ros.errors import ItokError

STAGES = {
    "grouping": "grouping_task:GroupingTask",
    "depth": "depth_task:DepthTask",
    "gaussians": "gaussian_task:GaussianTask",
    "reconstruction": "reconstruction_task:ReconstructionTask",
    "joint": "reconstruction_task:JointTask",
    "lifting": "lifting_task:LiftingTask",
}


def task_class(stage: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{STAGES[stage]}")


def typed_settings(stage: str, texts: Mapping[str, str]) -> dict[str, Any]:
    """Each text as the type of the default that it replaces."""
    parameters = inspect.signature(task_class(stage)).parameters.values()
    kinds = {one.name: type(one.default) for one in parameters if one.default is not one.empty}
    settings = {}
    for name, text in texts.items():
        if name not in kinds:
            known = ", ".join(kinds) or "none"
            raise ItokError(f"stage {stage} has no setting {name!r}; it has {known}")
        try:
            settings[name] = value = kinds[name](text)
        except ValueError:
            raise ItokError(f"{name} takes a {kinds[name].__name__}, not {text!r}") from None
        if not isinstance(value, str) and not 0 <= value < math.inf:
            raise ItokError(f"{name} must be finite and not negative, not {text}")
    return settings
