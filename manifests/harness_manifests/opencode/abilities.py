"""Asks OpenCode what a model can do, since it ignores in silence what the model cannot."""

import json
from collections.abc import Mapping

from harness_manifests.errors import RecipeError
from harness_manifests.launching import LaunchSettings
from harness_manifests.program import Program
from harness_manifests.reports import value_at


async def require_abilities(
    launch: LaunchSettings, program: Program, env: Mapping[str, str], model: str, *, images: bool
) -> None:
    """Raise `RecipeError` unless the model has the effort, has prices, and sees, as is needed."""
    if not (images or launch.effort or launch.max_cost_usd):
        return
    output = await program("models", "--pure", "--verbose", env=env)
    try:
        rest = f"\n{output.stdout}".partition(f"\n{model}\n")[2]
        known = json.JSONDecoder().raw_decode(rest)[0]
    except ValueError:
        raise RecipeError(
            f"OpenCode does not list {model}. Check the name, and the login for its provider."
        ) from None
    variants = value_at(known, "variants")
    levels = list(variants) if isinstance(variants, dict) else []
    if launch.effort and launch.effort not in levels:
        fix = f"Choose from {', '.join(levels)}" if levels else "Set its `reasoning` to true"
        raise RecipeError(f"In OpenCode, {model} has no effort {launch.effort}. {fix}.")
    if launch.max_cost_usd and not any(value_at(known, "cost", way) for way in ("input", "output")):
        raise RecipeError(
            f"OpenCode knows no prices for {model}, so its cost cannot be limited. "
            "Set its `cost`, or limit the calls."
        )
    if images and not value_at(known, "capabilities", "input", "image"):
        raise RecipeError(f"In OpenCode, {model} cannot be given an image. Choose another model.")
