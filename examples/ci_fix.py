"""A CI job: have a harness fix the build, and keep its patch only if the checks then pass.

Usage: python ci_fix.py HARNESS > fix.patch
"""

import asyncio
import sys

from harness_bridge import Bridge, Require


async def main(harness: str) -> str | None:
    async with Bridge(".", policy="coding") as bridge:
        run = await bridge.start(
            harness,
            "The tests fail. Fix the code, not the tests.",
            require=Require(checks=True, change=True),
            timeout=900,
        )
        result = await run.result()
        if result.status != "finished":
            await run.undo()
            return result.error.message if result.error else result.status
        sys.stdout.buffer.write(await run.diff())
        return None


sys.exit(asyncio.run(main(sys.argv[1])))
