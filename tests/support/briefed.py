"""What a launched model is told. The stand-in for Cursor keeps it, and starts quickly."""

import json
import re
from types import SimpleNamespace

from harness_bridge import Bridge, events
from tests.support import cursor_agent, harnesses


def marks(text):
    """The words such as `MARK_root` in a text, in their order and without `MARK_`."""
    return re.findall(r"MARK_(\w+)", text)


def call(tool, **arguments):
    return {"call": tool, "arguments": arguments}


async def launch(project, *calls, prompt="Go.", policy="coding", bridge=None, **options):
    """Run a turn. Gives the model's prompt and results, and what the user saw."""
    harnesses.write_home({".config/cursor/auth.json": {"accessToken": harnesses.KEY}})
    seen = cursor_agent.install(*calls, {"say": "Done."})
    seen.unlink(missing_ok=True)
    async with Bridge(project.root, policy=policy, **(bridge or {})) as opened:
        run = await opened.start("cursor", prompt, **options)
        start, *others, end = [event async for event in run.events()]
    given = json.loads(seen.read_text()) if seen.exists() else {"prompts": [None], "results": []}
    notices = [*start.notices, *(e.text for e in others if isinstance(e, events.Notice))]
    return SimpleNamespace(
        prompt=given["prompts"][-1],
        results=given["results"],
        start=start,
        notices="\n".join(notices),
        end=end,
    )
