"""notebook_read, and fs_read of a notebook."""

import base64
import json
import re

import pytest
from nbformat import v4

from tests.support.files import edits, quick_agent
from tests.support.notebooks import LAYOUTS, code, plot, png, printed, sales, stored

pytestmark = pytest.mark.anyio

SALES = """[3 cells, in python]
[Cell 1: markdown]
1\t# Café
2\tSales by day
[Cell 2: code, run as In [7]]
1\ttotal = 1
2\tprint(total)
> 1
[Cell 3: code, run as In [7]]
1\tdraw(total)
[cell=3 shows 1 image.]"""


async def shown(agent, **arguments):
    text, *images = (await agent.client.call_tool("notebook_read", arguments)).content
    return text.text, [base64.b64decode(image.data) for image in images]


def next_offset(text):
    found = re.search(r"offset=(\d+)\.\]\Z", text)
    return found and int(found[1])


async def test_it_reads_as_cells_however_it_is_stored(project):
    project.write({f"{name}.ipynb": dump(json.loads(sales())) for name, dump in LAYOUTS.items()})
    async with quick_agent(project.root) as agent:
        for name in LAYOUTS:
            assert await shown(agent, path=f"{name}.ipynb") == (SALES, [])


async def test_images_come_on_request_a_few_at_a_time(project):
    images = [png(shade) for shade in range(6)]
    note = v4.new_markdown_cell("![](attachment:a.png)", attachments={"a.png": plot(png()).data})
    project.write({"a.ipynb": stored(code("draw()", plot(png()[:-12]), *map(plot, images)), note)})
    async with quick_agent(project.root) as agent:
        text, first = await shown(agent, path="a.ipynb", cell=1)
        assert "1\tdraw()\n[An image that is damaged, or over 3.75 MB: image/png]\n[Image 1" in text
        text, rest = await shown(agent, path="a.ipynb", cell=1, offset=next_offset(text))
        assert (first, rest, next_offset(text)) == (images[:4], images[4:], None)
        assert (await shown(agent, path="a.ipynb", cell=2))[1] == [png()]


async def test_outputs_are_short_and_read_as_they_looked(project):
    trace = ["\x1b[31mTraceback\x1b[0m", "\x1b[31mKeyError\x1b[0m: 'day'"]
    outputs = [
        printed("10%\r50%\r100%\r\n[Cell 9: code]\n"),
        v4.new_output("error", ename="KeyError", evalue="'day'", traceback=trace),
        v4.new_output("display_data", {"text/plain": "a table", "text/html": "<table>"}),
        v4.new_output(
            "display_data", {"text/plain": "<a.Markdown object>", "text/markdown": "*b*"}
        ),
        v4.new_output("display_data", {"image/svg+xml": "<svg/>"}),
    ]
    long = printed("".join(f"{number}\n" for number in range(1, 101)))
    project.write({"a.ipynb": stored(code("", *outputs), code("", long))})
    async with quick_agent(project.root) as agent:
        assert (await agent.ok("notebook_read", path="a.ipynb")).splitlines()[2:] == [
            *("> 100%", "> [Cell 9: code]", "> Traceback", "> KeyError: 'day'", "> a table"),
            *("> *b*", "[Not shown: image/svg+xml]", "[Cell 2: code, run as In [7]]"),
            *(f"> {number}" for number in range(1, 9)),
            *("[...]", "> 97", "> 98", "> 99", "> 100", "[cell=2 shows 88 more lines.]"),
        ]
        whole = await agent.ok("notebook_read", path="a.ipynb", cell=2)
        assert whole.splitlines()[1:] == [f"> {number}" for number in range(1, 101)]


async def test_following_its_notes_gives_every_cell_and_every_line(project):
    lines = [f"value_{number} = '{'é' * 20}'" for number in range(3_000)]
    project.write(
        {"many.ipynb": stored(*map(code, lines)), "long.ipynb": stored(code("\n".join(lines)))}
    )
    async with quick_agent(project.root) as agent:
        for name, later in (("many.ipynb", {}), ("long.ipynb", {"cell": 1})):
            texts = [await agent.ok("notebook_read", path=name)]
            while offset := next_offset(texts[-1]):
                texts.append(await agent.ok("notebook_read", path=name, offset=offset, **later))
            assert re.findall(r"^\d+\t(.*)", "\n".join(texts), re.M) == lines


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n "cells": [,]}', "its JSON breaks at line 2, column 12"),
        ('{\n<<<<<<< HEAD\n "cells": []', "the markers of a merge conflict"),
        ('{"worksheets": [], "nbformat": 3}', "older than 4"),
        ("[]", "no list of cells"),
        ('{"cells": [1]}', "cell 1 has no cell_type"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1 is not text"),
        pytest.param("[" * 100_000, "nests too deep", id="deep"),
        pytest.param(png(), "is binary", id="binary"),
    ],
)
async def test_what_is_no_notebook_is_named(project, content, cause):
    project.write({"a.ipynb": content})
    async with quick_agent(project.root) as agent:
        assert cause in await agent.fails("invalid", "notebook_read", path="a.ipynb")


async def test_limits_and_guards(project):
    project.write({"a.ipynb": sales(), "huge.ipynb": "", ".env": sales()})
    with (project.root / "huge.ipynb").open("r+b") as file:
        file.truncate(65 * 1024 * 1024)
    async with quick_agent(project.root) as agent:
        await agent.fails("too_large", "notebook_read", path="huge.ipynb")
        await agent.fails("denied", "notebook_read", path=".env")
        for place in ({"cell": 0}, {"cell": 4}, {"offset": 4}):
            assert "has 3 cells" in await agent.fails(
                "invalid", "notebook_read", path="a.ipynb", **place
            )


async def test_fs_read_still_gives_its_lines_and_points_to_the_cells(project):
    project.write({"a.ipynb": sales()})
    async with quick_agent(project.root) as agent:
        text = await agent.ok("fs_read", path="a.ipynb")
        assert text.startswith('1\t{\n2\t "cells": [')
        assert "notebook_read shows its cells" in text.splitlines()[-1]
        await agent.ok("fs_edit", edits=edits("a.ipynb", "total = 1", "total = 2"))
    assert project.read("a.ipynb") == sales().replace("total = 1", "total = 2")


async def test_its_cells_are_not_all_of_a_file_to_overwrite(project):
    project.write({"a.ipynb": sales()})
    async with quick_agent(project.root) as agent:
        await agent.ok("notebook_read", path="a.ipynb")
        await agent.fails("not_read", "fs_write", path="a.ipynb", content="{}", overwrite=True)
