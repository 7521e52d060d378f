"""The judge: a second, read-only run that is asked whether the first did what was requested."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness_bridge.base.attachments import MAX_TEXT_BYTES, Attachment
from harness_bridge.base.limits import Limits
from harness_bridge.events import Usage
from harness_bridge.gate import Gate
from harness_bridge.gate.turn import Turn
from harness_bridge.harnesses.following import TurnError
from harness_bridge.harnesses.installed import manifest_of
from harness_bridge.ledger.state import RunState, Terms
from harness_bridge.runs.attempts import UnmetError, shortened
from harness_bridge.runs.feed import EventFeed
from harness_bridge.runs.limiting import fail_on_excess
from harness_bridge.runs.recipes.applying import under_recipe
from harness_bridge.runs.recipes.loading import read_recipe
from harness_bridge.runs.setup import NewRun, PlannedRun, RunSetup
from harness_bridge.runs.taking_up import earlier_prompts
from harness_bridge.toolset.run_changes import visible_changes
from harness_manifests.local_model import URL_VARIABLE
from harness_tools.results import clip, valid_unicode, withheld
from harness_tools.text.quoting import quoted

_MAX_REQUEST_BYTES = _MAX_DIFF_BYTES = 200 * 1024
_MAX_TEXT_BYTES = 64 * 1024
_MAX_CALLS = 200

_RULING = {
    "type": "object",
    "properties": {
        "passed": {"type": "boolean"},
        "problems": {"type": "array", "items": {"type": "string", "minLength": 1}},
    },
    "required": ["passed", "problems"],
    "additionalProperties": False,
    # A ruling that contradicts itself is sent back, and never guessed at.
    "if": {"properties": {"passed": {"const": True}}},
    "then": {"properties": {"problems": {"maxItems": 0}}},
    "else": {"properties": {"problems": {"minItems": 1}}},
}


def plan_judge(harness: str, setup: RunSetup, turn: Turn) -> PlannedRun:
    """A run in the same root under the same policy, that asks nobody and only reads. It blocks."""
    recipe = read_recipe(Path(__file__).with_name("recipes") / "judge.toml")
    judged = turn.state.terms
    is_local = URL_VARIABLE in setup.project.environment.user
    model = judged.model if is_local or harness == turn.record.harness else None
    limits = Limits(calls=_MAX_CALLS, cost_usd=turn.allowance.cost_left if turn.allowance else None)
    terms = Terms(policy=judged.policy, model=model, schema=_RULING, recipe=recipe, limits=limits)
    policy = setup.project.policy
    # Its recipe denies their tools, so the servers need not start.
    base = replace(policy.base, written=policy.base.written.model_copy(update={"upstreams": {}}))
    project = replace(setup.project, policy=replace(policy, base=base))
    setup = replace(setup, project=project, answering="deny", tools=(), notices=())
    state = RunState(checkout=turn.state.checkout, checks=(), judge_of=turn.record.id)
    return PlannedRun(
        NewRun(harness, state), manifest_of(harness), under_recipe(setup, recipe, terms), terms
    )


def case_for_judge(request: str, answer: str, gate: Gate, turn: Turn) -> list[Attachment]:
    """What the judge is shown. It holds no file that the policy hides from a model. It blocks."""
    record, may_read = turn.record, gate.checker.reader("run_changes")
    diff, hidden = visible_changes(turn.ledger, record.id, may_read)
    diff = valid_unicode(diff)
    if len(diff.encode()) > _MAX_DIFF_BYTES:
        names = map(quoted, filter(may_read, turn.ledger.changes.changed_files(record.id)))
        rest = shortened("\n".join(names), _MAX_TEXT_BYTES)
        diff = f"{clip(diff, _MAX_DIFF_BYTES)}\n[Cut here. Read the changed files:]\n{rest}"
    parts = {
        "earlier requests": shortened(earlier_prompts(turn), _MAX_TEXT_BYTES),
        "request": shortened(request, _MAX_REQUEST_BYTES),
        "answer": shortened(answer, _MAX_TEXT_BYTES),
        "diff": (diff or "Nothing was changed.") + withheld(hidden),
    }
    room = MAX_TEXT_BYTES - sum(len(text.encode()) for text in parts.values())
    ours = (Attachment(name, text) for name, text in parts.items() if text)
    return [*ours, *_fitted(turn.attachments, room)]


def _fitted(attachments: Sequence[Attachment], room: int) -> Iterator[Attachment]:
    """The request's attachments. If their texts take more than `room`, the longest are cut."""
    sizes = sorted(len(a.content.encode()) for a in attachments if isinstance(a.content, str))
    share = max(((room - sum(sizes[:n])) // (len(sizes) - n) for n in range(len(sizes))), default=0)
    for attachment in attachments:
        content = attachment.content
        # Renamed, or one that is called `diff` could pass for ours.
        name = f"with the request: {attachment.name[:200]}"
        yield Attachment(name, shortened(content, share) if isinstance(content, str) else content)


async def accept_ruling(judge: EventFeed, turn: Turn) -> None:
    """Charge the judge's cost to the turn, and fail the turn unless the judge passed the work."""
    async for event in judge.read():
        if isinstance(event, Usage) and turn.allowance:
            turn.allowance.spend(event.cost_usd)
    end = await judge.result()
    # A provider's error comes with no cost, and is the cause that the host needs to hear.
    if end.error is None or end.error.code == "limit":
        fail_on_excess(turn)
    if end.status != "finished":
        cause = f"{end.error.code}: {end.error.message}" if end.error else end.status
        raise TurnError("check_failed", f"The judge gave no ruling in run {end.run}. {cause}")
    if end.output["passed"] is not True:
        problems = "".join(f"\n- {problem}" for problem in end.output["problems"])
        raise UnmetError("check_failed", f"The judge did not accept the work:{problems}")
