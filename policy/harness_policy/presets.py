"""The presets. They hold only defaults, never rules."""

from dataclasses import dataclass

from harness_policy.actions import Category, Decision, Verdict


@dataclass(frozen=True, slots=True)
class Default:
    """The decision when no rule matches."""

    decision: Decision
    needs_sandbox: bool = False
    """Without a sandbox, ask instead."""


def _preset(name: str, *, allow: str, ask: str = "", in_sandbox: str = "") -> dict[str, Default]:
    verdicts = dict.fromkeys(["check", *map(str, Category)], Verdict.DENY)
    verdicts |= dict.fromkeys(ask.split(), Verdict.ASK)
    verdicts |= dict.fromkeys(allow.split() + in_sandbox.split(), Verdict.ALLOW)
    return {
        key: Default(Decision(verdict, f"defaults.{key} of preset {name}"), key == in_sandbox)
        for key, verdict in verdicts.items()
    }


_FAR_REACHING = "command commit network external connect push outside memory"

PRESETS = {
    "read-only": _preset("read-only", allow="read"),
    "ask": _preset("ask", allow="read", ask="write delete check commit"),
    "supervised": _preset("supervised", allow="read", ask=f"write delete check {_FAR_REACHING}"),
    "coding": _preset("coding", allow="read write delete", in_sandbox="check", ask=_FAR_REACHING),
}
