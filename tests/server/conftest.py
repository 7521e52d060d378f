import pytest

from harness_bridge.testing import ScriptedModel
from tests.support import calc, harnesses


@pytest.fixture
def buggy(project):
    project.commit(calc.FILES)
    return project


@pytest.fixture
def claude():
    """The real Claude Code is on PATH. This is its model, whose script is still empty."""
    with ScriptedModel() as model:
        harnesses.use("claude", model)
        yield model
