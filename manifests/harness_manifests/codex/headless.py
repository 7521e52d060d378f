"""Drives Codex through `codex exec`, with the prompt on standard input."""

from harness_manifests.codex.conversations import sessions_folder
from harness_manifests.codex.stream import StreamParser
from harness_manifests.codex.watcher import RolloutWatcher
from harness_manifests.launching import Isolation, Launch, LaunchPlan
from harness_manifests.reports import Used


def headless(launch: Launch, isolation: Isolation) -> LaunchPlan:
    arguments = ["exec", "--json", "--skip-git-repo-check", *isolation.options]
    if launch.session:
        arguments += ["resume", launch.session]
    # It splits this option at commas, which the way to the private folder may hold.
    arguments += [f"--image=../{path.name}" for path in launch.write_images()]
    parser = StreamParser(
        has_key=not isolation.lacks_login, has_subagents=launch.mode == "subagents"
    )
    logs = RolloutWatcher(sessions_folder(launch.private))

    def unreported_usage() -> list[Used]:
        """It prints usage only at a turn's end, but logs it after each reply."""
        return [report for report in logs.look() if isinstance(report, Used)]

    return LaunchPlan([*arguments, "-"], isolation.env, launch.prompt, parser, unreported_usage)
