"""The variables through which toolchains get the user's settings, and the run's proxy."""

import re
from collections.abc import Iterator, Mapping

from harness_tools.sandbox.toolchains.screening import Screen
from harness_tools.sandbox.toolchains.table import TOOLCHAINS, WORD_LISTS

_INHERITED = "|".join(toolchain.inherited for toolchain in TOOLCHAINS if toolchain.inherited)


def inherited_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that configure toolchains, without credentials."""
    return {name: value for name, value, _ in _screened(environment) if value is not None}


def with_credentials(environment: Mapping[str, str]) -> list[str]:
    """The names of those that `inherited_settings` has to shorten or leave out."""
    return [name for name, _, is_cut in _screened(environment) if is_cut]


def _screened(environment: Mapping[str, str]) -> Iterator[tuple[str, str | None, bool]]:
    for name in sorted(environment):
        if re.fullmatch(_INHERITED, name, re.I):
            # As with http_proxy, the user's own proxy is not passed on.
            screen = Screen(".*", proxied=True)
            yield name, screen(name, environment[name]), bool(screen.withheld)


def filled_in(
    templates: Mapping[str, str], environment: Mapping[str, str], **values: object
) -> dict[str, str]:
    """Variables of the table's, to lay over `environment`."""
    variables = {}
    for name, template in templates.items():
        before = environment.get(name) if name in WORD_LISTS else None
        variables[name] = (f"{before} " if before else "") + template.format(**values)
    return variables
