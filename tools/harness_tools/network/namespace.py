"""A network namespace that outlives each command, so that a run's commands can share it."""

import os
import socket
import struct
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import anyio

from harness_tools.process.spawning import find_program, run_program, spawn
from harness_tools.sandbox.bubblewrap import Bubblewrap
from harness_tools.sandbox.view import View

_HOLDER = str(Path(__file__).with_name("holder.py"))
_PATIENCE_S = 10
_LISTENING = "0A"
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

_proven: set[tuple[Bubblewrap, str]] = set()


class Namespace:
    """The bridge's handle on the namespace: the way in for commands, and sockets inside."""

    def __init__(self, nsenter: str, holder: socket.socket, files: Sequence[int]) -> None:
        user, net, *self._tables = files
        # By our own descriptors, since the holder's process id could pass to another process.
        ours = f"/proc/{os.getpid()}/fd"
        self.joining = (
            *(nsenter, f"--user={ours}/{user}", f"--net={ours}/{net}"),
            *("--preserve-credentials", "--"),
        )
        """The words that start a program inside."""
        self.identity = os.fstat(net).st_ino
        self._holder, self._asking, self._reading = holder, anyio.Lock(), anyio.Lock()

    async def new_socket(self, family: int) -> socket.socket:
        """A TCP socket inside. Raises `OSError`."""
        async with self._asking:
            # A reply that was left unread would go to the next request.
            with anyio.fail_after(_PATIENCE_S, shield=True):
                self._holder.send(bytes([family]))
                if files := await _receive_files(self._holder):
                    return socket.socket(fileno=files[0])
        raise OSError("the run's network gave no socket")

    async def listeners(self) -> dict[int, str]:
        """Each port that is listened on inside, with an address at which it answers."""
        async with self._reading:
            return await anyio.to_thread.run_sync(self._read_listeners)

    def _read_listeners(self) -> dict[int, str]:
        found: dict[int, str] = {}
        for table in self._tables:
            os.lseek(table, 0, os.SEEK_SET)
            with open(table, closefd=False) as rows:
                next(rows)
                for _, local, _, state, *_ in map(str.split, rows):
                    if state != _LISTENING:
                        break  # listeners come first
                    address, _, port = local.partition(":")
                    found.setdefault(int(port, 16), _address_in_table(address))
        return found


def _address_in_table(digits: str) -> str:
    """The kernel prints an address as 32-bit numbers, each read in the machine's byte order."""
    numbers = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    address = str(ip_address(struct.pack(f"={len(numbers)}I", *numbers)))
    return _ANY_ADDRESS.get(address, address)


async def _receive_files(holder: socket.socket) -> list[int]:
    await anyio.wait_readable(holder)
    files = socket.recv_fds(holder, 1, 4)[1]
    for file in files:
        os.set_inheritable(file, False)
    return files


@asynccontextmanager
async def open_namespace(sandbox: Bubblewrap, root: Path) -> AsyncIterator[Namespace | str]:
    """A namespace that has passed its self-test, or the reason why there is none."""
    async with AsyncExitStack() as stack:
        try:
            namespace = await _start(stack, sandbox, root)
        except OSError as error:
            namespace = f"it failed its self-test ({str(error) or 'it did not finish'})"
        if isinstance(namespace, str):
            await stack.aclose()
        yield namespace


async def _start(stack: AsyncExitStack, sandbox: Bubblewrap, root: Path) -> Namespace | str:
    nsenter = find_program("nsenter", root)
    if nsenter is None:
        return "nsenter, from the package util-linux, is not installed"
    ours, theirs = socket.socketpair()
    stack.enter_context(ours).setblocking(False)
    argv = [sandbox.program, "--unshare-user", "--unshare-net", "--die-with-parent"]
    argv += ["--dev-bind", "/", "/", "--", sys.executable, "-I", "-S", _HOLDER]
    with theirs:
        ends = [theirs.fileno()]
        starting = spawn([*argv, str(ends[0])], cwd=Path("/"), env={}, pass_fds=ends)
        holder = await stack.enter_async_context(starting)
    with anyio.fail_after(_PATIENCE_S):
        files = await _receive_files(ours)
        for file in files:
            stack.callback(os.close, file)
        if len(files) < 3:
            assert holder.stderr is not None
            with suppress(anyio.EndOfStream):
                raise OSError(_first_line(await holder.stderr.receive()))
            raise OSError("its holder ended")
        namespace = Namespace(nsenter, ours, files)
        if (sandbox, nsenter) not in _proven:
            await _self_test(sandbox, namespace)
            _proven.add((sandbox, nsenter))
    return namespace


async def _self_test(sandbox: Bubblewrap, namespace: Namespace) -> None:
    """Raise `OSError` unless a confined program finds itself in the namespace."""
    argv = ["/usr/bin/env", "readlink", "/proc/self/ns/net"]
    argv = sandbox.wrap(argv, View({}, joining=namespace.joining), Path("/"), None)
    done = await run_program(argv, cwd=Path("/"), env={"PATH": os.defpath})
    if done.stdout != f"net:[{namespace.identity}]\n".encode():
        raise OSError(_first_line(done.stderr) or "a command did not get into it")


def _first_line(said: bytes) -> str:
    return said.decode(errors="replace").strip().partition("\n")[0][:300]
