"""What may happen: actions, rules, presets and layers. Internal to harness-bridge."""

from harness_policy.actions import Action, Category, Decision, Facts, Verdict
from harness_policy.errors import PolicyError
from harness_policy.grants import Grant
from harness_policy.guards import PROJECT_FILE
from harness_policy.layers import load_policy
from harness_policy.policy import Policy, can_allow, decide, strictest
from harness_policy.presets import PRESETS

__all__ = [
    "PRESETS",
    "PROJECT_FILE",
    "Action",
    "Category",
    "Decision",
    "Facts",
    "Grant",
    "Policy",
    "PolicyError",
    "Verdict",
    "can_allow",
    "decide",
    "load_policy",
    "strictest",
]
