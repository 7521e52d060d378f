"""harness approvals, approve, deny and answer: the queue, from a second terminal."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import anyio
import click
from rich.console import Console

from harness_bridge.base import locations
from harness_bridge.base.requests import Answer, Request, Span, brief
from harness_bridge.cli.options import json_option
from harness_bridge.cli.record import open_ledger, print_json
from harness_bridge.cli.ui.prompt import TerminalApprover, show_request
from harness_bridge.cli.ui.terminal import escape_line, labelled, open_console
from harness_bridge.errors import BridgeError, RefusalError
from harness_bridge.ledger import Ledger
from harness_tools.process.tasks import background_tasks

_BY = "queue"
_POLL_S = 0.1

_root_filter = click.option(
    "--root", type=click.Path(), metavar="DIR", help="Only this workspace's. Default: all."
)


@click.command()
@_root_filter
@json_option
def approvals(root: str | None, as_json: bool) -> None:
    """List the approvals and questions that are waiting, oldest first."""
    with open_ledger() as ledger:
        requests = _waiting(ledger, root)
        if as_json:
            print_json([asdict(r) | {"root": str(_root_of(ledger, r))} for r in requests])
            return
        console = open_console()
        for request in requests:
            _introduce(console, ledger, request)
            show_request(console, request)
            verb = (
                f"answer {request.id} TEXT"
                if request.kind == "question"
                else f"approve {request.id}"
            )
            console.print(f"  harness {verb}, or harness deny {request.id}\n")
    if not requests:
        console.print("Nothing is waiting.")


@click.command()
@click.argument("request_id", metavar="[ID]", required=False)
@click.option(
    "--for",
    "span",
    type=click.Choice(["run", "always"]),
    help="Also remember it for the rest of the run, or from now on.",
)
@click.option("--folder", is_flag=True, help="With --for: remember the folder, not only the files.")
@_root_filter
def approve(request_id: str | None, span: Span | None, folder: bool, root: str | None) -> None:
    """Approve request ID. Without ID, watch the queue and ask about each request as it comes.

    Approving executes nothing. The change is made by the call that is waiting, or by the same
    call if it is repeated within 10 minutes.
    """
    if (span and request_id is None) or (folder and not span):
        raise click.UsageError("--for needs an ID, and --folder needs --for.")
    with open_ledger() as ledger:
        if request_id is None:
            if not sys.stdin.isatty():
                raise BridgeError("Watching needs a terminal. Name an ID from `harness approvals`.")
            anyio.run(_watch, ledger, root)
            return
        request = _open_request(ledger, request_id, "approval")
        remembered = request.remembers_folder if folder else request.remembers
        if span and not remembered:
            raise RefusalError(
                "This request has no one folder below the root. Leave out --folder."
                if request.remembers
                else "This request can only be approved once. Leave out --for."
            )
        _give(ledger, request, Answer.allow(span or "once", folder=folder, by=_BY), "Approved")
    if span:
        how_long = "for this run" if span == "run" else "from now on"
        click.echo(
            f"Once the call goes on, this is allowed {how_long}: {escape_line(brief(remembered))}"
        )


@click.command()
@click.argument("request_id", metavar="ID")
@click.option("--reason", metavar="TEXT", help="The model is told this.")
def deny(request_id: str, reason: str | None) -> None:
    """Refuse request ID."""
    with open_ledger() as ledger:
        _give(ledger, _open_request(ledger, request_id), Answer.deny(reason, by=_BY), "Denied")


@click.command()
@click.argument("request_id", metavar="ID")
@click.argument("text")
def answer(request_id: str, text: str) -> None:
    """Answer question ID with TEXT."""
    if not text.strip():
        raise BridgeError("The answer is empty. To give none, use `harness deny`.")
    with open_ledger() as ledger:
        request = _open_request(ledger, request_id, "question")
        _give(ledger, request, Answer.reply(text, by=_BY), "Answered")


def _root_of(ledger: Ledger, request: Request) -> Path:
    return ledger.runs.get(request.run).root


def _waiting(ledger: Ledger, root: str | None) -> list[Request]:
    requests = ledger.queue.unanswered()
    if root is None or not requests:
        return requests
    here = {record.id for record in ledger.runs.of_root(locations.workspace_root(root))}
    return [request for request in requests if request.run in here]


def _open_request(
    ledger: Ledger, request_id: str, kind: Literal["approval", "question"] | None = None
) -> Request:
    request = ledger.queue.get(request_id) if request_id in ledger.queue.open_ids() else None
    if request is None:
        raise _not_waiting(request_id)
    if kind and request.kind != kind:
        right = (
            "a question. Use `harness answer`"
            if kind == "approval"
            else "an approval. Use `harness approve`"
        )
        raise BridgeError(f"{request_id} is {right} or `harness deny`.")
    return request


def _give(ledger: Ledger, request: Request, given: Answer, done: str) -> None:
    if not ledger.queue.answer(request.id, given):
        raise _not_waiting(request.id)
    open_console().print(labelled(f"{done}: ", request.summary, label_style="bold"))


def _not_waiting(request_id: str) -> RefusalError:
    return RefusalError(
        f"No request {request_id!r} is waiting: it was answered or has expired, or its run has "
        "ended. `harness approvals` lists those that are."
    )


def _introduce(console: Console, ledger: Ledger, request: Request) -> None:
    where = f"{request.tool}, run {request.run} in {os.fspath(_root_of(ledger, request))}"
    console.print(labelled(f"{request.id}  ", where, "dim", "bold"))


async def _watch(ledger: Ledger, root: str | None) -> None:
    console = open_console(stderr=True)
    approver = TerminalApprover(console)
    if root is not None:
        locations.workspace_root(root)
    console.print("Waiting for requests. Ctrl-C ends this, and answers nothing.", style="dim")

    async def withdraw(request: Request, prompt: anyio.CancelScope) -> None:
        while request.id in ledger.queue.open_ids():  # noqa: ASYNC110 (another process writes it)
            await anyio.sleep(_POLL_S)
        prompt.cancel()

    while True:
        await anyio.sleep(_POLL_S)
        for request in _waiting(ledger, root)[:1]:
            console.print()
            _introduce(console, ledger, request)
            with anyio.CancelScope() as prompt:
                async with background_tasks() as tasks:
                    tasks.start_soon(withdraw, request, prompt)
                    if not ledger.queue.answer(request.id, await approver(request)):
                        console.print("  Too late: it was answered elsewhere, or has ended.")
