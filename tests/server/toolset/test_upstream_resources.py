"""A host lists an upstream's resources and prompts, and attaches them."""

import base64
import json
import sys

import pytest

from harness_bridge import Bridge, BridgeError, PromptInfo, ResourceInfo
from harness_bridge.testing import Say
from tests.support import handbook, harnesses

BOOK = f"""extends = "read-only"
[upstreams.book]
command = {json.dumps([sys.executable, handbook.__file__])}
env_from = {{ KEY = "BOOK_KEY" }}
"""


async def test_resources_and_prompts_are_listed_and_attached(project, claude):
    claude.extend([Say("Read.")])
    keys = {"BOOK_KEY": "made-up-value"}
    async with Bridge(project.root, policy=project.policy(BOOK), credentials=keys.get) as bridge:
        async with bridge.upstream("book") as book:
            assert await book.resources() == [
                ResourceInfo(
                    uri="book://style", name="Style", description="How we write.", media_type=None
                ),
                ResourceInfo(
                    uri="book://logo", name="Logo", description="", media_type="image/png"
                ),
            ]
            assert await book.prompts() == [
                PromptInfo(
                    name="review", description="", arguments=("page", "tone"), required=("page",)
                )
            ]
            attached = [
                *await book.read_resource("book://style"),
                *await book.read_resource("book://saved"),
                *await book.read_resource("book://logo"),
                *await book.get_prompt("review", {"page": "index.html"}),
            ]
            for uri, complaint in [
                ("book://lost", r"No book://lost for \[redacted\]\. Check"),
                ("book://archive", "book://archive.* is not text"),
                ("book://broken", "not valid base64"),
                ("", "uri is empty"),
            ]:
                with pytest.raises(BridgeError, match=complaint):
                    await book.read_resource(uri)
            with pytest.raises(BridgeError, match="must be strings"):
                await book.get_prompt("review", {"page": 3})
        with pytest.raises(BridgeError, match="has ended"):
            await book.resources()

        logo = base64.b64decode(handbook.LOGO)
        assert [(its.name, its.content) for its in attached] == [
            ("book: book://style", "Headings are teal. Key [redacted]"),
            ("book: book://saved", "Key [redacted]\n"),
            ("book: book://logo", logo),
            ("book: prompt review (user)", "Review index.html."),
            ("book: book://rules", "No jargon."),
            ("book: prompt review (user)", logo),
        ]
        run = await bridge.start("claude", "Follow the handbook.", attachments=attached)
        assert (await run.result()).status == "finished"
        assert not [its for its in (await anext(run.events())).notices if "book" in its]
    sent = json.dumps(claude.requests[-1].body)
    assert "Headings are teal." in sent
    assert handbook.LOGO in sent


async def test_a_published_server_with_only_tools_lists_nothing(project):
    server = harnesses.from_npm("@modelcontextprotocol/server-filesystem/dist/index.js")
    command = json.dumps(["node", str(server), str(project.root)])
    policy = project.policy(f"[upstreams.files]\ncommand = {command}")
    async with Bridge(project.root, policy=policy) as bridge, bridge.upstream("files") as files:
        assert (await files.resources(), await files.prompts()) == ([], [])


@pytest.mark.parametrize(
    ("name", "code", "complaint"),
    [("books", "not_found", "It has: book"), ("book", "upstream_failed", "BOOK_KEY is not set")],
)
async def test_an_upstream_that_cannot_be_opened_says_why(project, name, code, complaint):
    async with Bridge(project.root, policy=project.policy(BOOK)) as bridge:
        with pytest.raises(BridgeError, match=complaint) as raised:
            await bridge.upstream(name).__aenter__()
    assert raised.value.code == code
