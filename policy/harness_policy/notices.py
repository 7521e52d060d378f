"""Says what a layer holds that does not count, and how to make it count."""

from collections.abc import Iterator

from harness_policy.actions import Verdict
from harness_policy.policy import Layer

_TABLES = {"commands", "sandbox", "writes", "after_edit", "upstreams"}


def untrusted(project: Layer) -> str:
    return (
        f"{project.name} is not trusted as it stands, so only its deny rules, ask rules "
        "and secrets count. Read it, then run `harness trust`."
    )


def out_of_reach(file: str) -> str:
    return (
        f"{file} does not apply, because it is not in one git repository with the root. "
        "To use it, start in its folder."
    )


def shadowed(outer: Layer, nearest: Layer, base: Layer) -> str:
    rest = ", ".join(_set_aside(outer, base))
    return (
        f"{nearest.name} is nearer than {outer.name}, of which only the deny rules, ask rules and "
        "secrets count." + (f" Set aside: {rest}. Copy what you need of that." if rest else "")
    )


def overruled(project: Layer, base: Layer) -> str | None:
    """For a project's file, when another policy was chosen."""
    choice = base.name.removeprefix("preset ")
    advice = (
        f'To have both, write extends = "{choice}" in that file, run `harness trust`, '
        "and start without choosing a policy."
    )
    return _partly(project, base, advice)


def not_the_base(layer: Layer, base: Layer) -> str | None:
    """For the user's or the system's file."""
    return _partly(layer, base, f'To have that, use a policy with extends = "{layer.name}".')


def _partly(layer: Layer, base: Layer, advice: str) -> str | None:
    if rest := ", ".join(_set_aside(layer, base)):
        return f"The policy is {base.name}, which sets aside of {layer.name}: {rest}. {advice}"
    return None


def _set_aside(layer: Layer, base: Layer) -> Iterator[str]:
    """What an upper layer says that neither counts nor is the same in the base."""
    if layer.files.keys() <= base.files.keys():
        return
    if allowing := sum(rule.decision.verdict is Verdict.ALLOW for rule in layer.rules):
        yield f"{allowing:,} allow rule{'' if allowing == 1 else 's'}"
    if any(rule.table.network and rule.decision.verdict is Verdict.ASK for rule in layer.rules):
        yield "network = true in ask rules"
    verdicts = {key: default.decision.verdict for key, default in base.defaults.items()}
    if keys := [k for k, its in layer.defaults.items() if its.decision.verdict != verdicts.get(k)]:
        yield f"defaults ({', '.join(keys)})"
    if any(p.startswith("!") and p not in base.settings.secrets for p in layer.settings.secrets):
        yield "exceptions to others' secrets"
    written = layer.written.model_dump(include=_TABLES, exclude_unset=True)
    in_force = base.written.model_dump(include=_TABLES) if written else {}
    for table, its in written.items():
        if isinstance(its, dict):
            yield from (f"{table}.{key}" for key in its if its[key] != in_force[table].get(key))
        elif any(entry not in in_force[table] for entry in its):
            yield table
