"""A command that tries things in the sandbox, and says which of them worked."""

import json

from tests.support.commands import python

ATTEMPTS = """
import json, os, socket, subprocess, sys

def read(path):
    assert os.listdir(path) if os.path.isdir(path) else open(path, "rb").read()
def write(path):
    open(path, "a").write("x")
def rename(path):
    os.rename(path, path + ".moved")
def link(path):
    os.link(path, "linked")
def remove(path):
    os.remove(path)
def unmount(path):
    subprocess.run(["umount", path], check=True, capture_output=True)
def connect(address):
    if address.isdigit():
        socket.create_connection(("127.0.0.1", int(address)), 2)
    else:
        socket.socket(socket.AF_UNIX).connect(address)

worked = []
for attempt in sys.argv[1:]:
    verb, _, target = attempt.partition(" ")
    try:
        globals()[verb](target)
        worked.append(attempt)
    except (OSError, AssertionError, subprocess.CalledProcessError):
        pass
print(json.dumps(worked))
"""


async def check(agent, *, can=(), cannot=()):
    text = await agent.ok("cmd_run", argv=[*python(ATTEMPTS), *cannot, *can])
    assert json.loads(text.splitlines()[1]) == list(can)
    return text


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("made-up\n")
