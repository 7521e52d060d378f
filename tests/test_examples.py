"""The programs in examples/, with the real Claude Code."""

import subprocess
import sys

from harness_bridge.testing import Call, Say
from tests.support.calc import BUGGY, FIX, FIXED, READ, WRONG_FIX
from tests.support.commands import needs_sandbox
from tests.support.project import CHECKOUT

STRAY = Call("fs_write", {"path": "notes.txt", "content": "x"})


def example(project, name, *arguments, exits=0):
    program = "node" if name.endswith(".mjs") else sys.executable
    argv = [program, CHECKOUT / "examples" / name, "claude", *arguments]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True, timeout=120)
    assert done.returncode == exits, done.stdout + done.stderr
    return done


def test_a_host_with_its_own_tool_and_approver(buggy, claude):
    claude.extend([READ, FIX, Call("tracker__ticket", {"number": 7}), FIX, STRAY, Say("Fixed.")])
    done = example(buggy, "host.py", ".", "Fix ticket 7.")
    assert done.stdout.splitlines()[:6] == [
        "fs_read ok",
        "fs_edit denied",
        "tracker__ticket ok",
        "fs_edit ok",
        "fs_write denied",
        "finished Fixed.",
    ]
    assert "+    return a + b" in done.stdout
    assert "First call tracker__ticket" in claude.requests[-1].results[1]
    assert buggy.git("status", "--porcelain") == " M calc.py\n"


@needs_sandbox
def test_a_ci_job_keeps_only_a_fix_that_passes(buggy, claude):
    claude.extend([READ, WRONG_FIX, Say("Fixed, surely.")])
    done = example(buggy, "ci_fix.py", exits=1)
    assert (done.stdout, buggy.read("calc.py")) == ("", BUGGY)
    assert "make test" in done.stderr

    claude.extend([READ, FIX, Say("Fixed.")])
    patch = example(buggy, "ci_fix.py").stdout
    buggy.git("checkout", "calc.py")
    buggy.git("apply", input=patch.encode())
    assert buggy.read("calc.py") == FIXED


def test_node_drives_the_command_line(buggy, claude):
    claude.extend([READ, FIX, STRAY])
    assert example(buggy, "drive.mjs", "Fix it.").stdout == "finished calc.py (1 refused)\n"
    assert "Only edits." in claude.requests[-1].results[-1]
    assert buggy.read("calc.py") == FIXED
