"""What may happen: actions, rules, presets and layers. Internal to harness-bridge."""

from harness_policy.actions import Action, Category, Decision, Facts, Verdict
from harness_policy.document import json_schema
from harness_policy.errors import PolicyError
from harness_policy.files import load_layer
from harness_policy.grants import Grant
from harness_policy.layers import load_policy, project_files
from harness_policy.policy import Layer, Policy, can_allow, decide, strictest
from harness_policy.presets import PRESETS
from harness_policy.self_running import PROJECT_FILE

__all__ = [
    "PRESETS",
    "PROJECT_FILE",
    "Action",
    "Category",
    "Decision",
    "Facts",
    "Grant",
    "Layer",
    "Policy",
    "PolicyError",
    "Verdict",
    "can_allow",
    "decide",
    "json_schema",
    "load_layer",
    "load_policy",
    "project_files",
    "strictest",
]
