"""Recipes: short files of instructions and requirements, which can only tighten the policy."""
