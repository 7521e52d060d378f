"""The file tools."""

from functools import partial
from typing import Any

from harness_policy import Category, Policy
from harness_tools.fs.edit import EditArguments, FsEdit
from harness_tools.fs.notebook import notebook_tools
from harness_tools.fs.patch import FsPatch, PatchArguments
from harness_tools.fs.read import FsRead, ReadArguments
from harness_tools.fs.trees import (
    DeleteArguments,
    FsDelete,
    FsMkdir,
    FsMove,
    MkdirArguments,
    MoveArguments,
)
from harness_tools.fs.write import FsWrite, WriteArguments
from harness_tools.git.tracked import TrackedDespiteIgnore
from harness_tools.search import search_tools
from harness_tools.tool import Tool


def file_tools(policy: Policy) -> list[Tool[Any]]:
    refuse = policy.settings.writes.refuse_credentials
    return [
        Tool(
            "fs_read",
            "Read text as numbered lines, a PDF by page, or an image. Read a file before you "
            "change it. A library's full path works too.",
            ReadArguments,
            FsRead,
            [Category.READ],
        ),
        *search_tools(TrackedDespiteIgnore().find),
        Tool(
            "fs_write",
            "Create a file, and its parent folders. To change a file, prefer fs_edit.",
            WriteArguments,
            partial(FsWrite, refuse_credentials=refuse),
            [Category.WRITE],
        ),
        Tool(
            "fs_edit",
            "Replace exact text in files that you have read. All or nothing.",
            EditArguments,
            partial(FsEdit, refuse_credentials=refuse),
            [Category.WRITE],
        ),
        Tool(
            "fs_patch",
            "Use to add, change and delete files at once: a unified diff or V4A, all or nothing. "
            "Read each file to update first. "
            "V4A:\n*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py (optional)\n"
            "@@ def enclosing_line():\n context\n-old\n+new\n*** Add File: c.py\n+text\n"
            "*** Delete File: d.py\n*** End Patch",
            PatchArguments,
            partial(FsPatch, refuse_credentials=refuse),
            [Category.WRITE, Category.DELETE],
        ),
        Tool(
            "fs_move",
            "Move or rename a file or folder. Never overwrites.",
            MoveArguments,
            FsMove,
            [Category.DELETE],
        ),
        Tool(
            "fs_mkdir",
            "Make an empty folder, with parents.",
            MkdirArguments,
            FsMkdir,
            [Category.WRITE],
        ),
        Tool(
            "fs_delete",
            "Delete a file, a link or a folder.",
            DeleteArguments,
            FsDelete,
            [Category.DELETE],
        ),
        *notebook_tools(refuse_credentials=refuse),
    ]
