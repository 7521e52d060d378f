"""The one setting that leads a harness to a model at an OpenAI-compatible address."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from harness_manifests.errors import RecipeError

URL_VARIABLE = "HARNESS_BRIDGE_MODEL_URL"
KEY_VARIABLE = "HARNESS_BRIDGE_MODEL_KEY"
PROVIDER = "harness-bridge"
# OpenCode would expand `{file:...}` and `{env:...}` in its configuration.
_NOT_PLAIN = re.compile(r"[{}\x00-\x1f\x7f]")


@dataclass(frozen=True)
class LocalModel:
    """It takes the place of the user's providers and their keys."""

    url: str
    name: str
    key: str = field(repr=False)


def local_model(environment: Mapping[str, str], name: str | None) -> LocalModel | None:
    """The model at the address that is set. None if there is no such setting."""
    if URL_VARIABLE not in environment:
        return None
    url = environment[URL_VARIABLE].strip().rstrip("/")
    key = environment.get(KEY_VARIABLE, "").strip()
    # Even an empty one is refused: to go on would send the project to a hosted model.
    if not _is_address(url):
        raise RecipeError(
            f"{URL_VARIABLE} must be an address such as http://127.0.0.1:11434/v1, with any key "
            f"in {KEY_VARIABLE}. Fix or unset it."
        )
    if not name:
        raise RecipeError(
            f"Name the run's model as the server at {url} calls it, with --model or, in Python, "
            "model=.",
            "no_model",
        )
    for what, text in (("The model's name", name), (KEY_VARIABLE, key)):
        if _NOT_PLAIN.search(text):
            raise RecipeError(f"{what} holds a brace or a control character. Remove it.")
    return LocalModel(url, name, key)


def refuse_local_model(environment: Mapping[str, str], harness: str) -> None:
    """For a harness that would ignore the address, and send the project to its vendor."""
    if URL_VARIABLE in environment:
        raise RecipeError(
            f"{harness} cannot use the OpenAI-compatible address in {URL_VARIABLE}. "
            "Use Codex or OpenCode, or unset it."
        )


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_http and "@" not in parts.netloc and not re.search(r"[{}?#\s]", url)
