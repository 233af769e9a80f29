"""Send a simulator to workers that cannot import it."""

import functools
import io
import sys
from types import ModuleType
from typing import Any

import cloudpickle

from trialwise.errors import InputError
from trialwise.runs.sources import is_own
from trialwise.runs.trials import Simulator


def own_modules() -> list[ModuleType]:
    """The user's source files that have been imported."""
    modules = list(sys.modules.items())
    return [module for name, module in modules if is_own(module) and module.__name__ == name]


class Payload:
    """A simulator and one candidate's settings, pickled at most once."""

    def __init__(self, simulate: Simulator, settings: Any) -> None:
        self.simulate = simulate
        self.settings = settings
        self._pickled = b""

    def pickled(self, modules: list[ModuleType]) -> bytes:
        self._pickled = self._pickled or _pack(self.simulate, self.settings, modules)
        return self._pickled


def _pack(simulate: Simulator, settings: Any, modules: list[ModuleType]) -> bytes:
    """The simulator and settings, with the code that they use from a notebook or these modules."""
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO()).dump((simulate, settings))
    except Exception as error:
        raise InputError(
            f"The simulator and its settings cannot be sent to workers: {error}. Open files and"
            " connections inside the function, or run in this process with `workers=1`"
            " and no timeout."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also sends functions under `functools.cache`, which cloudpickle leaves to be imported."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper):
            sent = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
            if value.__module__ in sent:
                return functools.lru_cache(**value.cache_parameters()), (value.__wrapped__,)
        return super().reducer_override(value)
