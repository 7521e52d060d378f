"""The way of a call: validate, name the actions, decide, prepare, approve, apply, record."""

import logging
import shlex
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import anyio

from harness_bridge import events
from harness_bridge.approvals.desk import Desk
from harness_bridge.approvals.requests import Approver
from harness_bridge.errors import BridgeError
from harness_bridge.gate.after_edit import AfterEdit
from harness_bridge.gate.failures import as_result
from harness_bridge.gate.judge import Judge
from harness_bridge.gate.prerequisites import Prerequisites
from harness_bridge.gate.redaction import redact, redact_text
from harness_bridge.gate.turnstile import Turnstile
from harness_bridge.ledger.calls import CallRecord
from harness_bridge.ledger.changes import CallJournal
from harness_bridge.runs.turn import Turn
from harness_policy import Action, Category, Decision, Verdict, strictest
from harness_tools.changes import Change
from harness_tools.diffs import readable_diff
from harness_tools.errors import ToolError
from harness_tools.results import Result, bounded, valid_unicode
from harness_tools.stamps import Stamps
from harness_tools.tool import Call, Context, Tool
from harness_tools.workspace import Workspace

logger = logging.getLogger(__name__)

DEFAULT_BUDGET_S = 45.0
MAX_REQUEST_BYTES = 32 * 1024 * 1024
_CHECK_TAIL = 4_000
# Tools answer by the deadline on their own. This is how long the gate waits for one that does not.
_GRACE_S = 3.0
_NOTHING_TO_DECIDE = Decision(Verdict.ALLOW, "no effect outside this run")
_CHANGING = (Category.WRITE, Category.DELETE)


async def _no_progress(message: str) -> None:
    pass


@dataclass(frozen=True)
class Caller:
    """What the client of one call offers."""

    progress: Callable[[str], Awaitable[None]] = _no_progress
    approver: Approver | None = None
    """Asked in place of the run's own approver."""
    consent: str | None = None
    """Who has agreed to this call beforehand. Like a grant, it answers only an ordinary ask."""
    budget_s: float | None = None
    """In place of the run's own."""


class Gate:
    def __init__(
        self,
        turn: Turn,
        workspace: Workspace,
        tools: Iterable[Tool[Any]],
        judge: Judge,
        desk: Desk,
        stamps: Stamps,
        budget_s: float,
    ) -> None:
        self.workspace, self.judge = workspace, judge
        self.denied = 0
        """How many calls of this turn were refused."""
        self._turn, self._desk, self._stamps, self._budget_s = turn, desk, stamps, budget_s
        self._tools = {tool.name: tool for tool in tools}
        self._last_number = turn.ledger.calls.last_number(turn.record.id)
        self._turnstile = Turnstile()
        self._news: deque[tuple[int, Sequence[Change]]] = deque()
        self._after_edit = AfterEdit(judge.policy)
        self._prerequisites = Prerequisites(turn.record.memory.get("calls_before_write", []))

    def listed_tools(self) -> list[Tool[Any]]:
        return [tool for tool in self._tools.values() if self.judge.could_allow(tool)]

    def require_first(self, tools: Sequence[str]) -> None:
        """Hold back every change until these tools have been called. A run does that only once."""
        if tools and "calls_before_write" not in self._turn.record.memory:
            if missing := set(tools) - {tool.name for tool in self.listed_tools()}:
                raise BridgeError(
                    f"{min(missing)} is to be called first, but is not offered. Check its name."
                )
            self._prerequisites = Prerequisites(list(tools))
            self._turn.record.memory["calls_before_write"] = self._prerequisites.remaining

    async def call(
        self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None
    ) -> Result:
        """Never raises: whatever goes wrong is a result that the model can read."""
        caller = caller or Caller()
        context = self._context(name, caller)
        written: list[str] = []
        result = await self._record(context, arguments, caller, written)
        if result.error is None:
            for argv in self._after_edit.commands(written):
                # The edit is done and must not be repeated, so its client is not asked again.
                left = Caller(
                    caller.progress, budget_s=max(context.deadline - anyio.current_time(), 1)
                )
                check = await self.check(argv, ".", left)
                outcome = f"did not pass:\n{_tail(check.text)}" if check.error else "passed."
                text = f"{result.text}\n\nAfter the edit, `{shlex.join(argv)}` {outcome}"
                result = replace(result, text=bounded(text))
        return result

    async def check(self, argv: Sequence[str], cwd: str, caller: Caller) -> Result:
        """Run a command to its end, as a call of its own, and report whether it passed."""
        context = self._context("cmd_run", caller)
        # Out of time is a failure here, where an ordinary call would go on in the background.
        timeout_s = 0.9 * (context.deadline - anyio.current_time())
        arguments = {"argv": list(argv), "cwd": cwd, "timeout_s": round(timeout_s, 1)}
        result = await self._record(context, arguments, caller, [])
        self._turn.emit(
            events.CheckFinished(
                call=context.number,
                argv=tuple(argv),
                passed=result.error is None,
                output=result.text,
            )
        )
        return result

    def _context(self, name: str, caller: Caller) -> Context:
        self._last_number += 1
        return Context(
            tool=name,
            number=self._last_number,
            workspace=self.workspace,
            stamps=self._stamps,
            journal=CallJournal(
                self._turn.ledger.changes, self._turn.record, self._last_number, self._hear
            ),
            may_read=self.judge.reader(name),
            deadline=anyio.current_time() + (caller.budget_s or self._budget_s),
            progress=caller.progress,
            allows=self.judge.allows,
        )

    async def _record(
        self, context: Context, raw: Mapping[str, Any], caller: Caller, written: list[str]
    ) -> Result:
        run, began = self._turn.record, anyio.current_time()
        record = CallRecord(
            run.id, run.turn, context.number, time.time(), redact_text(context.tool), redact(raw)
        )
        self._turn.emit(
            events.ToolStarted(call=record.number, tool=record.tool, arguments=record.arguments)
        )
        try:
            with anyio.fail_at(context.deadline + _GRACE_S):
                result = await self._pass(record, context, raw, caller, written)
        except anyio.get_cancelled_exc_class():
            self._finish(record, None, began)
            raise
        except Exception as error:
            result = as_result(error)
        return self._finish(record, replace(result, text=bounded(result.text)), began)

    async def _pass(
        self,
        record: CallRecord,
        context: Context,
        raw: Mapping[str, Any],
        caller: Caller,
        written: list[str],
    ) -> Result:
        tool = self._tools.get(context.tool) or self._refuse_unknown(context.tool)
        if _size(raw) > MAX_REQUEST_BYTES:
            raise ToolError("too_large", "A request holds at most 32 MB. Send less at once.")
        call = tool.begin(tool.validate(raw), context)
        await call.name_actions()
        changing = [a.path for a in call.actions if a.path and a.category in _CHANGING]
        async with self._turnstile.hold(changing):
            decisions = self.judge.decide(call.actions)
            decision = strictest(decisions.values()) if decisions else _NOTHING_TO_DECIDE
            record.decision, record.rule = str(decision.verdict), valid_unicode(decision.source)
            if decision.verdict is Verdict.DENY:
                raise self._denial(decisions, decision)
            self._prerequisites.enforce(tool.name, call.actions)
            await call.prepare(decision)
            if decision.verdict is Verdict.ASK:
                await self._approve(record, call, context, decisions, caller)
            if not tool.read_only:
                self._turn.ledger.calls.save(record)  # no effect without a record of it
            result = await call.apply()
        self._prerequisites.note_success(tool.name)
        written += dict.fromkeys(
            a.path for a in call.actions if a.path and a.category is Category.WRITE
        )
        return result

    def _refuse_unknown(self, name: str) -> Tool[Any]:
        known = [tool.name for tool in self.listed_tools()]
        close = get_close_matches(name[:100], known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The tools are: {', '.join(known)}."
        raise ToolError("invalid", f"There is no tool {name[:100]!r}. {hint}")

    def _denial(self, decisions: Mapping[Action, Decision], decision: Decision) -> ToolError:
        action = next(action for action, its in decisions.items() if its is decision)
        advice = decision.reason or "Find another way, or ask the user to change the policy."
        if action.category is Category.COMMAND and (allowed := self.judge.runnable_commands()):
            advice += f" Commands that the policy names: {'; '.join(allowed[:20])}."
        return ToolError("denied", f"Denied: {action}, by {decision.source}. {advice}")

    async def _approve(
        self,
        record: CallRecord,
        call: Call,
        context: Context,
        decisions: Mapping[Action, Decision],
        caller: Caller,
    ) -> None:
        asks = {a: d for a, d in decisions.items() if d.verdict is Verdict.ASK}
        if caller.consent and not any(decision.once_only for decision in asks.values()):
            record.approver = caller.consent
            return
        if not self._desk.is_staffed:
            raise ToolError(
                "denied",
                f"This needs approval, by {record.rule}, and nobody can be asked in this run. "
                "Do what you can without it, and tell the user.",
            )
        answer = await self._desk.approval(context, call.preview(), asks, caller.approver)
        record.approver = redact_text(answer.by)
        if not answer.approved:
            advice = answer.text or "Do not repeat the call; ask what they want instead."
            raise ToolError("denied", f"The user said no. {advice}")
        context.may_read = self.judge.reader(context.tool, {d.source for d in asks.values()})

    def _hear(self, call: int, changes: Sequence[Change]) -> None:
        if self._turn.listener:
            self._news.append((call, changes))

    def report_changes(self) -> None:
        """Emit the diffs of what has reached the disk, which worker threads cannot do."""
        while self._news:
            call, changes = self._news.popleft()
            may_read = self.judge.reader("run_changes")
            files = [
                c for c in changes if any(e and e.kind != "folder" for e in (c.before, c.after))
            ]
            if files:
                diff = readable_diff(change for change in files if may_read(change.path))
                paths = tuple(valid_unicode(change.path) for change in files)
                self._turn.emit(events.EditDiff(call=call, paths=paths, diff=valid_unicode(diff)))

    def _finish(self, record: CallRecord, result: Result | None, began: float) -> Result:
        """Record a call that has ended with `result`, or was cancelled."""
        record.outcome = "cancelled" if result is None else result.error or "ok"
        record.duration_ms = round((anyio.current_time() - began) * 1000, 2)
        result = result or Result("")
        self.denied += record.outcome in ("denied", "outside_root")
        try:
            self._turn.ledger.calls.save(record)
        except BridgeError as error:
            logger.error("Call %d was not recorded. %s", record.number, error)
            # An effect has happened and has its first record, so the model must hear of it.
            if result.error is None and self._tools[record.tool].read_only:
                result = as_result(error)
        if self._turn.listener:
            self.report_changes()
            self._turn.emit(
                events.ToolFinished(
                    call=record.number,
                    tool=record.tool,
                    outcome=record.outcome,
                    decision=record.decision,
                    rule=record.rule,
                    duration_ms=record.duration_ms,
                    summary=redact_text(result.text.partition("\n")[0]) if result.error else "",
                )
            )
        return result


def _size(value: Any) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value.encode(errors="surrogatepass"))
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_size, value)) if isinstance(value, list) else 1


def _tail(text: str) -> str:
    """The first line, which holds the exit code, and the end, which holds the reason."""
    first, _, rest = text.partition("\n")
    return text if len(rest) <= _CHECK_TAIL else f"{first}\n[...]\n{rest[-_CHECK_TAIL:]}"
