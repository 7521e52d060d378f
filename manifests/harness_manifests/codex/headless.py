"""Drives Codex through `codex exec`, with the prompt on standard input."""

from harness_manifests.codex.stream import StreamParser
from harness_manifests.launching import Isolation, Launch, LaunchPlan


def headless(launch: Launch, isolation: Isolation) -> LaunchPlan:
    arguments = ["exec", "--json", "--skip-git-repo-check", *isolation.options]
    if launch.session:
        arguments += ["resume", launch.session]
    # It splits this option at commas, which the way to the private folder may hold.
    arguments += [f"--image=../{path.name}" for path in launch.write_images()]
    parser = StreamParser(
        has_key=not isolation.lacks_login, has_subagents=launch.mode == "subagents"
    )
    return LaunchPlan([*arguments, "-"], isolation.env, launch.prompt, parser)
