"""Keeps a harness from acting on `@path` and the like in text that we pass on."""

from harness_manifests import Manifest


def inert(text: str, manifest: Manifest) -> str:
    """The text, rewritten unless this harness is known to take its prompt as text."""
    if manifest.takes_prompt_as_text:
        return text
    from harness_tools.project.slash_commands import as_plain_text  # few runs need it

    return as_plain_text(text)
