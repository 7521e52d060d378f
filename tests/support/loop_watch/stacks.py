"""Says whether the product is to blame for what a step of the loop is doing."""

import inspect
import traceback
from dataclasses import dataclass

import harness_bridge

_PACKAGES = {"harness_bridge", "harness_manifests", "harness_policy", "harness_tools"}
_HOSTS_ENTRIES = {
    getattr(getattr(harness_bridge, name), "__module__", "") for name in harness_bridge.__all__
}


@dataclass(frozen=True)
class Blame:
    place: str
    """The product's innermost function, and the nearest coroutine that could await it instead."""
    stack: str


def module_of(frame):
    return frame.f_globals.get("__name__", "")


def blame(frame):
    """The product's frames that led to `frame`, or None if that is a test's doing or an import."""
    frames, called_by_test = [], False
    while frame and (module := module_of(frame)) != "asyncio.events":
        package = module.partition(".")[0]
        if module == "importlib._bootstrap":
            return None
        if package == "tests" and not module.startswith(f"{__package__}."):
            called_by_test = True
            break
        if package in _PACKAGES:
            frames.append(frame)
        frame = frame.f_back
    if not frames or (called_by_test and not _meant_for_the_loop(frames)):
        return None
    lines = traceback.StackSummary.extract((each, each.f_lineno) for each in reversed(frames))
    caller = next(filter(_is_asynchronous, frames), frames[-1])
    place = ", from ".join(dict.fromkeys(map(_name, (frames[0], caller))))
    return Blame(place, "".join(lines.format()))


def _name(frame):
    return f"{module_of(frame)}.{frame.f_code.co_qualname}"


def _is_asynchronous(frame):
    return frame.f_code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)


def _meant_for_the_loop(frames):
    """A test that calls a plain function, such as the command line's, has chosen to block.
    A host has no such choice: it calls the public classes from its coroutines."""
    return module_of(frames[-1]) in _HOSTS_ENTRIES or any(map(_is_asynchronous, frames))
