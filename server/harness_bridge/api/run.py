"""A run as its bridge holds it: recorded, and open to cancelling and further turns."""

from collections.abc import AsyncIterator, Awaitable, Callable

from harness_bridge.api.recorded_run import RecordedRun
from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_bridge.events import Event, RunFinished
from harness_bridge.ledger import Ledger
from harness_bridge.ledger.runs import RunRecord
from harness_bridge.runs.conversation import Conversation

MAX_PROMPT_BYTES = 16 * 1024 * 1024


def check_prompt(prompt: str) -> None:
    expect("The prompt", prompt, str, "text that says what the harness should do")
    check_prompt_size(len(prompt.encode(errors="surrogatepass")))


def check_prompt_size(size: int) -> None:
    if size > MAX_PROMPT_BYTES:
        raise BridgeError(
            "The prompt is over 16 MB. Put the material in a file in the root, and name that file."
        )


class Run(RecordedRun):
    """A conversation with one harness. `Bridge.start` and `Bridge.get` make it."""

    def __init__(
        self,
        record: RunRecord,
        open_ledger: Callable[[], Ledger],
        conversation: Conversation | None,
        resume: Callable[[RunRecord, str], Awaitable[Conversation]],
    ) -> None:
        super().__init__(record, open_ledger)
        self._record, self._resume = record, resume
        self._conversation = conversation
        """None while the latest turn is not this bridge's."""

    async def result(self) -> RunFinished:
        """Wait for the latest turn to end. A turn that failed is a result, not an exception."""
        if self._conversation:
            return await self._conversation.feed.result()
        return await super().result()

    def cancel(self) -> None:
        """End the harness and all that it started. The turn finishes as cancelled."""
        if self._conversation:
            self._conversation.cancel()
        elif self._ledger().runs.is_live(self.id):
            raise BridgeError(
                f"Run {self.id} was not launched by this bridge. Stop it where it was."
            )

    async def follow_up(self, prompt: str) -> None:
        """Wait for this turn to end, then start the next one on the same terms."""
        check_prompt(prompt)
        await self.result()
        if self._conversation:
            await self._conversation.start_turn(prompt)
        else:
            self._conversation = await self._resume(self._record, prompt)

    def _events(self, turn: int | None, follow: bool) -> AsyncIterator[Event]:
        # From memory, they come without delay, and also once the bridge is closed.
        if self._conversation and turn in (None, self._conversation.turn):
            return self._conversation.feed.read(follow=follow)
        return super()._events(turn, follow)
