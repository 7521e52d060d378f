"""Drives OpenCode through `opencode run`, with the prompt on standard input."""

from harness_manifests.launching import Isolation, Launch, LaunchPlan
from harness_manifests.opencode.stream import StreamParser


def headless(launch: Launch, isolation: Isolation) -> LaunchPlan:
    arguments = [
        *("run", "--format", "json", "--thinking", *isolation.options),
        # A title saves a request, and only the log tells why a model was not found.
        *("--title", "harness run", "--print-logs", "--log-level", "ERROR"),
    ]
    if launch.session:
        arguments.append(f"--session={launch.session}")
    if launch.effort:
        arguments.append(f"--variant={launch.effort}")
    arguments += [f"--file={path}" for path in launch.write_images()]
    return LaunchPlan(arguments, isolation.env, launch.prompt, StreamParser())
