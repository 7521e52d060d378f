"""A host's own instructions and skills reach the model, in every turn and on every harness."""

import codecs
import json
import shutil

import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth

from harness_bridge import Bridge, BridgeError
from harness_bridge.testing import Call, Say, ScriptedModel
from tests.support import cursor_agent, harnesses
from tests.support.briefed import call, launch, marks

pytestmark = pytest.mark.anyio


def skill(folder, name="brand", word="host"):
    folder.mkdir(parents=True)
    head = f"---\nname: {name}\ndescription: MARK_{word}_listed\n---\n"
    (folder / "SKILL.md").write_text(f"{head}MARK_{word}_loaded\n")
    return folder


def sent(model):
    return marks(json.dumps(model.requests[-1].body))


@pytest.mark.parametrize("harness", harnesses.REAL)
async def test_instructions_and_skills_reach_the_model_and_can_change(project, home, harness):
    project.write({"AGENTS.md": "MARK_project", "notes.txt": "MARK_imported"})
    skills = [skill(home / "hosts/brand")]
    first = f"MARK_first @{project.root}/notes.txt"
    with ScriptedModel(Call("project_skill", {"name": "brand"}), Say("Done.")) as model:
        harnesses.use(harness, model)
        async with Bridge(project.root, policy="coding", instructions=first, skills=skills) as ours:
            run = await ours.start(harness, "Go.")
            assert (await run.result()).error is None
        assert marks(json.dumps(model.requests[0].body)) == ["first", "host_listed", "project"]
        assert "host_loaded" in sent(model)

        model.extend([Say("Done.")])
        (rules := home / "rules.md").write_text(f"MARK_second @{project.root}/notes.txt")
        project.harness("run", harness, "Again.", "--resume", run.id, "--instructions", rules)
    assert (sent(model).count("second"), sent(model).count("project")) == (1, 1)
    assert "imported" not in sent(model)
    assert ("first" in sent(model)) == (harness != "opencode")


async def test_instructions_are_repeated_only_when_they_differ_from_the_latest(project):
    run, heard = None, []
    for text in ("MARK_a", "MARK_a", None, "MARK_b", "MARK_a"):
        told = await launch(project, resume=run, bridge={"instructions": text})
        run = told.start.run
        heard.append(marks(told.prompt))
    assert heard == [["a"], [], [], ["b"], ["a"]]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + "Say “café”.\r\nAsk @ops.\r\n".encode(),
        "Say “café”.\r\nAsk @ops.".encode("utf-16"),
        "Say “café”.\rAsk @ops.\r\r".encode(),
    ],
)
async def test_a_file_of_instructions_is_read_as_it_was_saved_and_stays_text(project, home, data):
    (rules := home / "rules.md").write_bytes(data)
    told = await launch(project, bridge={"instructions": rules})
    assert "before:\n\nSay “café”.\nAsk `@ops" in told.prompt


async def test_a_hosts_skill_hides_the_projects_and_keeps_to_its_folder(project, home):
    skill(project.root / ".claude/skills/brand", word="project")
    folder = skill(home / "hosts/brand")
    (folder / "colours.md").write_text("MARK_colours")
    (folder / ".env").write_text("MARK_secret")
    (home / "hosts/other.md").write_text("MARK_outside")
    resources = ["SKILL.md", "colours.md", ".env", "../other.md"]
    calls = [call("project_skill", name="brand", resource=name) for name in resources]
    told = await launch(project, call("project_inspect"), *calls, bridge={"skills": [str(folder)]})
    assert [marks(json.dumps(result)) for result in told.results] == [
        ["host_listed"],
        ["host_listed", "host_loaded"],
        ["colours"],
        [],
        [],
    ]
    assert "brand (host): " in json.dumps(told.results[0])


async def test_a_served_run_has_both_and_follows_no_link_put_in_a_skills_place(project, home):
    folder, elsewhere = skill(home / "hosts/brand"), skill(home / "private", word="private")
    async with (
        Bridge(project.root, policy="coding", instructions="MARK_rule", skills=[folder]) as bridge,
        bridge.serve() as endpoint,
        Client(endpoint.url, auth=BearerAuth(endpoint.token)) as client,
    ):
        assert marks(client.instructions) == ["rule", "host_listed"]
        result = await client.call_tool("project_skill", {"name": "brand"})
        assert "MARK_host_loaded" in result.content[0].text
        shutil.rmtree(folder)
        folder.symlink_to(elsewhere)
        result = await client.call_tool("project_skill", {"name": "brand"})
    assert result.content[0].text.startswith("error[not_found]")


async def test_what_cannot_be_used_keeps_the_bridge_from_opening(project, home):
    one, two = skill(home / "hosts/one"), skill(home / "hosts/two")
    (linked := home / "linked").mkdir()
    (linked / "SKILL.md").symlink_to(one / "SKILL.md")
    files = {"blank": b" \r\n", "long": b"x" * 600_000, "binary": b"\x00\x01\x02\xff" * 9}
    for name, data in files.items():
        (home / name).write_bytes(data)
    wrong = [
        ({"instructions": ["a"]}, "instructions must be text"),
        ({"instructions": " "}, "instructions is empty"),
        ({"instructions": "é" * 32_769}, "over 64 kB"),
        ({"instructions": home / "long"}, "long is over 64 kB"),
        ({"instructions": home / "blank"}, "blank is empty"),
        ({"instructions": home / "binary"}, "binary is not text"),
        ({"instructions": home / "missing"}, "missing cannot be read: No such file"),
        ({"instructions": home}, "cannot be read: Is a directory"),
        ({"skills": str(one)}, "skills must be a list"),
        ({"skills": [7]}, "Each of skills must be a folder"),
        ({"skills": [one] * 51}, "at most 50 skills"),
        ({"skills": [one.parent]}, "Name each skill's own folder"),
        ({"skills": [linked]}, "readable SKILL.md inside it"),
        ({"skills": [one, two]}, "both named brand"),
        ({"skills": [skill(home / "wordy", "n" * 201)]}, "a name of over 200 bytes"),
    ]
    for options, message in wrong:
        with pytest.raises(BridgeError, match=message) as raised:
            await Bridge(project.root, policy="coding", **options).open()
        assert raised.value.code == "invalid"
    seen = cursor_agent.install({"say": "Done."})
    options = ["--policy", "coding", "--instructions", home / "missing"]
    done = project.harness("run", "cursor", "Go.", *options, exits=2)
    assert ("missing cannot be read" in done.stderr, seen.exists()) == (True, False)
