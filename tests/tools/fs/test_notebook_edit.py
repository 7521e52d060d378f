"""notebook_edit. nbformat judges what it writes."""

import json
import random

import nbformat
import pytest
from nbformat import v4

from tests.support.approvals import Approver, Person, harness, pending_id
from tests.support.files import content, quick_agent
from tests.support.notebooks import LAYOUTS, code, plot, png, printed, sales, stored

pytestmark = pytest.mark.anyio

PIECES = ["a = 1", "\n", "\n", "é", "😀", '"', "\\", "\\u00e9", "]},", "\t", "\u2028"]


async def edit(agent, path="a.ipynb", **arguments):
    await agent.ok("notebook_read", path=path)
    return await agent.ok("notebook_edit", path=path, **arguments)


def cell_of(kind, source, identity):
    cell = {"cell_type": kind, "id": identity, "metadata": {}, "source": source}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    return dict(sorted(cell.items()))


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_any_edits_give_the_bytes_that_the_files_own_writer_would(project, layout):
    dump, expected, chance = LAYOUTS[layout], json.loads(sales()), random.Random(layout)
    expected["metadata"]["title"] = "Año"
    cells = expected["cells"]
    project.write({"a.ipynb": dump(expected)})
    async with quick_agent(project.root) as agent:
        await agent.ok("notebook_read", path="a.ipynb")
        for _ in range(40):
            action = chance.choice(["replace", "insert", "delete"]) if cells else "insert"
            at = chance.randrange(len(cells) + (action == "insert"))
            kind = chance.choice(["code", "markdown", "raw"])
            source = "".join(chance.choices(PIECES, k=chance.randrange(8)))
            change = {"action": action, "cell": at + 1, "kind": kind, "source": source}
            await agent.ok("notebook_edit", path="a.ipynb", **change)
            written = json.loads(content(project, "a.ipynb"))
            nbformat.validate(written)
            *ended, last = source.split("\n")
            lines = [f"{line}\n" for line in ended] + ([last] if last else [])
            if action == "delete":
                del cells[at]
            elif action == "insert":
                cells.insert(at, cell_of(kind, lines, written["cells"][at]["id"]))
            else:
                cells[at] = cell_of(kind, lines, cells[at]["id"])
            assert content(project, "a.ipynb") == dump(expected)


async def test_a_source_is_replaced_only_once_all_of_it_was_shown(project):
    long = "".join(f"x = {number}\n" for number in range(3_000))
    before = stored(*map(v4.new_code_cell, ["first", long, "last"]))
    project.write({"a.ipynb": before})
    async with project.agent() as agent:

        async def refused(cell):
            change = {"path": "a.ipynb", "cell": cell, "source": "y"}
            return await agent.fails("not_read", "notebook_edit", **change)

        await agent.ok("notebook_read", path="a.ipynb", offset=2)
        assert "cell=1, offset=1 first" in await refused(1)
        assert "cell=2, offset=1001 first" in await refused(2)
        rest = await agent.ok("notebook_read", path="a.ipynb", cell=2, offset=1001)
        offset = int(rest.rpartition("offset=")[2].rstrip(".]"))
        assert f"cell=2, offset={offset} first" in await refused(2)
        assert project.read("a.ipynb") == before
        await agent.ok("notebook_read", path="a.ipynb", cell=2, offset=offset)
        await agent.ok("notebook_edit", path="a.ipynb", cell=1, action="insert", source="new")
        for cell, source in [(1, "own"), (3, "short"), (3, "again"), (4, "end")]:
            await agent.ok("notebook_edit", path="a.ipynb", cell=cell, source=source)
        await refused(2)
        await agent.ok("fs_read", path="a.ipynb")
        await agent.ok("notebook_edit", path="a.ipynb", cell=2, source="raw")
    cells = nbformat.reads(project.read("a.ipynb"), 4).cells
    assert [cell.source for cell in cells] == ["own", "raw", "again", "end"]


async def test_odd_spellings_outside_the_change_stay(project):
    before = (
        '\n{"nbformat":4, "nbformat_minor":2,"metadata":{"n":1.50E+2,"u":"a\\/b"},\r\n"cells":[\n'
        '{"source":["x = \\u0027\\u003c\\u0027\\n", "old"] , "outputs":[ {"output_type":"stream",'
        '"name":"stdout","text":"1"} ],"metadata":{ },"execution_count": 3,"cell_type":"code"},\n'
        '{"source":"one\\r\\ntwo","cell_type":"markdown","metadata":{}} ]}\n\n'
    )
    project.write({"a.ipynb": before})
    async with quick_agent(project.root) as agent:
        assert await edit(agent, cell=1, source="x = '<'\nnew") == (
            "Changed code cell 1 of a.ipynb. This removes 1 output."
        )
        await edit(agent, cell=2, source="one\nthree\ntwo")
        outputs = before[before.index("[ {") : before.index("} ],") + 3]
        after = before.replace('"old"', '"new"').replace(outputs, "[]").replace(": 3", ": null")
        assert project.read("a.ipynb") == after.replace("two", "three\\r\\ntwo")
        await edit(agent, cell=3, action="insert", source="last")
    written = json.loads(project.read("a.ipynb"))
    nbformat.validate(written)
    assert "id" not in written["cells"][2]  # format 4.2 has none


async def test_a_notebook_as_other_programs_write_it(project):
    odd = sales().replace('"code"', '"Code"').replace(": 7,", ": 7.0,").replace(": 5\n", ": 5.0\n")
    project.write({"a.ipynb": odd})
    async with quick_agent(project.root) as agent:
        assert "[Cell 2: Code, run as In [7]]" in await agent.ok("notebook_read", path="a.ipynb")
        assert "removes 1 output" in await edit(agent, cell=2, source="x")
        await edit(agent, cell=1, action="insert", source="x")
        await agent.ok("notebook_edit", path="NEW.IPYNB", cell=1, action="insert", source="x")
    new, _, changed, _ = json.loads(project.read("a.ipynb"))["cells"]
    assert "id" in new
    assert (changed["outputs"], changed["execution_count"]) == ([], None)


async def test_a_new_kind_keeps_the_source_and_never_drops_an_attachment(project):
    note = v4.new_markdown_cell("![](attachment:a.png)", attachments={"a.png": plot(png()).data})
    project.write({"a.ipynb": stored(code("# Title", printed("1")), note)})
    async with quick_agent(project.root) as agent:
        await edit(agent, cell=1, kind="markdown")
        refusal = await agent.fails("invalid", "notebook_edit", path="a.ipynb", cell=2, kind="code")
        assert "attached images" in refusal
    assert project.read("a.ipynb") == stored(v4.new_markdown_cell("# Title"), note)


@pytest.mark.parametrize("files", [{}, {"new/a.ipynb": ""}])
async def test_the_first_cell_makes_a_notebook(project, files):
    project.write(files)
    async with quick_agent(project.root) as agent:
        await agent.call("notebook_read", path="new/a.ipynb")
        for _ in range(2):
            await agent.ok("notebook_edit", path="new/a.ipynb", cell=1, action="insert", source="1")
    made = json.loads(project.read("new/a.ipynb"))
    nbformat.validate(made)
    assert [cell["source"] for cell in made["cells"]] == [["1"], ["1"]]


async def test_a_call_that_cannot_work_changes_nothing(project):
    project.write({"a.ipynb": sales()})
    async with quick_agent(project.root) as agent:

        async def fails(error, **arguments):
            return await agent.fails(error, "notebook_edit", **{"path": "a.ipynb"} | arguments)

        assert "Call notebook_read" in await fails("not_read", cell=1, source="x")
        await agent.ok("notebook_read", path="a.ipynb")
        assert "Give source" in await fails("invalid", cell=1)
        for cell in (-1, 0, 4):
            assert "has 3 cells, counted from 1" in await fails("invalid", cell=cell, source="x")
        assert "use cell=4" in await fails("invalid", cell=5, action="insert", source="x")
        await fails("not_found", path="b.ipynb", cell=2, action="insert", source="x")
        assert project.read("a.ipynb") == sales()
        project.write({"a.ipynb": (theirs := sales().replace("total", "amount"))})
        await fails("stale", cell=2, action="delete")
    assert project.tree().keys() == {"a.ipynb"}
    assert project.read("a.ipynb") == theirs


async def test_a_denied_path_a_secret_and_a_self_running_file_stop_it(project):
    policy = project.policy(
        "extends = 'coding'\nsecrets = ['wages.ipynb']\n"
        "[[deny]]\ncategory = 'write'\npaths = ['final/']"
    )
    guards = {
        "final/a.ipynb": "policy.toml",
        "wages.ipynb": "guard (secrets)",
        "link.ipynb": "guard (secrets)",
        ".github/workflows/a.ipynb": "guard (self-running)",
    }
    project.write({name: sales() for name in guards if name != "link.ipynb"})
    (project.root / "link.ipynb").symlink_to("wages.ipynb")
    before = project.tree()
    async with project.agent(policy) as agent:
        for name, guard in guards.items():
            await agent.call("notebook_read", path=name)
            for action in ("replace", "insert", "delete"):
                change = {"path": name, "cell": 1, "action": action, "source": "x"}
                assert guard in await agent.fails("denied", "notebook_edit", **change)
    assert project.tree() == before


async def test_a_credential_is_refused_where_the_policy_says_so(project):
    project.write({"a.ipynb": sales()})
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----"
    policy = project.policy("extends = 'coding'\nwrites.refuse_credentials = true")
    async with project.agent(policy) as agent:
        await agent.ok("notebook_read", path="a.ipynb")
        for source in (key, "ghp_" + "a" * 36):
            await agent.fails("denied", "notebook_edit", path="a.ipynb", cell=2, source=source)
    assert project.read("a.ipynb") == sales()


async def test_the_approval_shows_the_cell_and_undo_brings_its_outputs_back(project):
    project.write({"a.ipynb": sales()})
    async with project.agent("ask", approver=(approver := Approver())) as agent:
        await edit(agent, cell=2, source="total = '\x1b2'\nprint(total)")
        assert await edit(agent, cell=1, action="delete") == (
            "Deleted markdown cell 1 of a.ipynb. The number of each later cell is now one lower."
        )
        await agent.ok("run_undo")
    request = approver.requests[0]
    assert (request.summary, request.preview) == (
        "replace code cell 2 of a.ipynb",
        "@@ -1,2 +1,2 @@\n-total = 1\n+total = '␛2'\n print(total)\n\\ This removes 1 output.\n",
    )
    assert project.read("a.ipynb") == sales()


async def test_a_no_changes_nothing(project):
    project.write({"a.ipynb": sales()})
    async with project.agent("ask", approver=Person()) as agent:
        await agent.ok("notebook_read", path="a.ipynb")
        await agent.fails("denied", "notebook_edit", path="a.ipynb", cell=1, action="delete")
    assert project.read("a.ipynb") == sales()


async def test_a_late_approval_serves_the_repeated_insert(project):
    change = {"path": "a.ipynb", "cell": 1, "action": "insert", "source": "x"}
    async with project.agent("ask", approver="queue", call_budget=1) as agent:
        waiting = await agent.fails("approval_pending", "notebook_edit", **change)
        await harness(project, "approve", pending_id(waiting))
        assert await agent.ok("notebook_edit", **change) == "Inserted code cell 1 of a.ipynb."


async def test_the_log_holds_no_source_but_the_source_of_a_move(project):
    project.write({"a.ipynb": sales()})
    async with project.agent() as agent:
        await edit(agent, cell=2, source="salary = 5")
        await agent.ok("fs_move", source="a.ipynb", destination="b.ipynb")
    (run,) = project.json("runs")
    sources = [call["arguments"].get("source") for call in project.json("log", run["id"])]
    assert sources == [None, "[10 characters]", "a.ipynb"]
