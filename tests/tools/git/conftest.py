import pytest


@pytest.fixture
def identity(home):
    (home / ".gitconfig").write_text("[user]\nname = user\nemail = user@example.invalid\n")
