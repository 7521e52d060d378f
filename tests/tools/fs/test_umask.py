"""New files and folders follow the umask of the moment, which a host may change at any time."""

import os
import stat

import pytest

from harness_tools.workspace import umask


@pytest.fixture(params=["with /proc", "without /proc"])
def set_umask(request, monkeypatch, tmp_path):
    """`os.umask` for the test alone: the product may not call it."""
    if request.param == "without /proc":
        monkeypatch.setattr(umask, "_PROCESS_STATUS", str(tmp_path / "missing"))
    real, original = os.umask, os.umask(0o022)
    monkeypatch.delattr(os, "umask")
    yield real
    real(original)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_new_files_and_folders_get_the_current_umask(project, set_umask):
    async with project.agent() as agent:
        for mask, expected in {0o077: (0o700, 0o600), 0o002: (0o775, 0o664)}.items():
            set_umask(mask)
            await agent.ok("fs_write", path=f"{mask}/a", content="a")
            assert (mode(project.root / f"{mask}"), mode(project.root / f"{mask}/a")) == expected


async def test_a_folder_that_undo_has_to_make_gets_the_current_umask(project, set_umask):
    project.write({"folder/a": "a"})
    async with project.agent() as agent:
        await agent.ok("fs_delete", path="folder/a")
        (project.root / "folder").rmdir()
        set_umask(0o027)
        await agent.ok("run_undo")
    assert mode(project.root / "folder") == 0o750
