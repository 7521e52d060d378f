"""Puts a run under its recipe."""

import os
from dataclasses import replace
from pathlib import Path

from harness_bridge.base.recipe import TaskRecipe
from harness_bridge.errors import BridgeError
from harness_bridge.ledger.state import Terms
from harness_bridge.runs.recipes.loading import load_recipe
from harness_bridge.runs.setup import RunSetup
from harness_policy import PolicyError
from harness_policy.layers import tightened
from harness_policy.recipes import parse_recipe


def choose_recipe(
    setup: RunSetup, terms: Terms, choice: str | os.PathLike[str] | None
) -> tuple[RunSetup, Terms]:
    """The run under the chosen recipe or, with no choice, under the one that it had. It blocks."""
    if choice is not None:
        users_folder = setup.project.environment.config_folder / "recipes"
        terms = replace(terms, recipe=load_recipe(choice, users_folder))
    elif terms.recipe and terms.recipe.is_read_only:
        kept = f"This run keeps its read-only recipe {terms.recipe.name}, until given another."
        setup = replace(setup, notices=[*setup.notices, kept])
    return under_recipe(setup, terms.recipe, terms) if terms.recipe else setup, terms


def under_recipe(setup: RunSetup, recipe: TaskRecipe, terms: Terms) -> RunSetup:
    """The set-up with the recipe's rules on top of its policy. Compiling them may take a while."""
    project = setup.project
    needs_effects = any(its.change or its.paths or its.commands for its in terms.requirements)
    if recipe.is_read_only and (needs_effects or terms.wants_checks):
        raise BridgeError(
            f"The recipe {recipe.name} is read-only, so no change or check can be required. "
            "Drop the requirement, or choose another recipe."
        )
    try:
        _, layer = parse_recipe(recipe.name, recipe.text, Path(recipe.path))
        policy = tightened(project.policy, layer, project.workspace.root)
    except PolicyError as error:
        raise BridgeError(str(error)) from None
    return replace(setup, project=replace(project, policy=policy))
