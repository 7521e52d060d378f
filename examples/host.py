"""A product that embeds a harness, with a tool and an approver of its own.

Usage: python host.py HARNESS ROOT PROMPT
"""

import asyncio
import sys

from harness_bridge import Answer, Bridge, HostTool, Request, Require, ToolError, events

TICKETS = {7: "add() subtracts."}


def ticket(number: int) -> str:
    """Read a ticket from the tracker."""
    if number not in TICKETS:
        raise ToolError("not_found", f"There is no ticket {number}.")
    return TICKETS[number]


async def review(request: Request) -> Answer:
    """A real product would show `request.preview` to a person here."""
    if request.tool == "fs_edit":
        return Answer.allow(by="review bot")
    return Answer.deny("Only edits to existing files are accepted.", by="review bot")


async def main(harness: str, root: str, prompt: str) -> None:
    tools = [HostTool(ticket, namespace="tracker", category="read")]
    require = Require(change=True, calls_before_write=["tracker__ticket"])
    async with Bridge(root, policy="ask", approver=review, tools=tools) as bridge:
        run = await bridge.start(harness, prompt, require=require)
        async for event in run.events():
            if isinstance(event, events.ToolFinished):
                print(event.tool, event.outcome)
        result = await run.result()
        print(result.status, result.error or result.text)
        print((await run.diff()).decode(errors="replace"))


asyncio.run(main(*sys.argv[1:]))
