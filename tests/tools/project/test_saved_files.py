"""Manifests, skills and ignore files as editors on other systems save them."""

import pytest

FILES = {
    "package.json": '{\n"name": "café",\n"scripts": {"test": "jest"}\n}\n',
    "pyproject.toml": "# café\n[tool.ruff]\n",
    "Makefile": "test:\n\techo café\nlint:\n",
    ".claude/skills/a/SKILL.md": "---\nname: ship\ndescription: Ship the café\n---\nAdiós.",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
async def test_manifests_and_skills_read_the_same_in_any_unicode_encoding(project, encoding):
    project.write({n: text.replace("\n", "\r\n").encode(encoding) for n, text in FILES.items()})
    async with project.agent() as agent:
        found = await agent.ok("project_inspect")
        assert (await agent.ok("project_skill", name="ship")).endswith("---\r\nAdiós.")
    for argv in ('"npm", "test"', '"ruff", "check"', '"make", "test"', '"make", "lint"'):
        assert f"argv=[{argv}]" in found
    assert "): Ship the café" in found
    assert "Syntax errors" not in found


async def test_a_stray_byte_costs_one_letter_and_a_binary_resource_is_refused(project):
    project.write({name: text.encode("latin-1") for name, text in FILES.items()})
    project.write({".claude/skills/a/logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"})
    async with project.agent() as agent:
        found = await agent.ok("project_inspect")
        await agent.fails("invalid", "project_skill", name="ship", resource="logo.png")
    assert 'argv=["npm", "test"]' in found
    assert "): Ship the caf\ufffd" in found


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"scripts":\n{"test": "jest",}}'),
        ("pyproject.toml", "[tool.ruff]\n```"),
        ("Cargo.toml", "[package]\nname ="),
    ],
)
async def test_a_syntax_error_in_a_manifest_is_named(project, name, text):
    project.write({name: f"{text}\n"})
    async with project.agent() as agent:
        found = await agent.ok("project_inspect")
    assert f"Syntax errors, so checks may be missing:\n  {name}: " in found
    assert "line 2" in found


async def test_the_first_line_of_a_gitignore_counts_after_a_byte_order_mark(project):
    project.write({".gitignore": "*.log\r\n".encode("utf-8-sig")})
    policy = project.policy('extends = "coding"\ndefaults.command = "allow"')
    async with project.agent(policy) as agent:
        text = await agent.ok("cmd_run", argv=["touch", "a.log", "b.txt"])
    assert "[Changed while it ran: b.txt.]" in text
