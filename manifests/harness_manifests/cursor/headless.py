"""Drives `cursor-agent` in print mode, with the prompt on standard input."""

from harness_manifests.cursor.stream import StreamParser
from harness_manifests.errors import RecipeError
from harness_manifests.launching import Isolation, Launch, LaunchPlan


def headless(launch: Launch, isolation: Isolation) -> LaunchPlan:
    arguments = ["-p", "--output-format", "stream-json", "--trust", *isolation.options]
    if launch.session is None:  # there is no option for a system prompt
        prompt = f"{launch.briefing}\n\n{launch.prompt}"
        return LaunchPlan(arguments, isolation.env, prompt, StreamParser())
    # Given an id that it does not know, it silently starts an empty chat.
    chats = launch.private / "config" / "chats"
    if chats.exists() and not any((folder / launch.session).exists() for folder in chats.iterdir()):
        raise RecipeError("Cursor no longer has this conversation. Start a new run.")
    arguments += ["--resume", launch.session]
    return LaunchPlan(arguments, isolation.env, launch.prompt, StreamParser())
