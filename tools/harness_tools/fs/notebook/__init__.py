"""The tools for Jupyter notebooks."""

from functools import partial
from typing import Any

from harness_policy import Category
from harness_tools.fs.notebook.edit import NotebookEdit, NotebookEditArguments
from harness_tools.fs.notebook.read import NotebookRead, NotebookReadArguments
from harness_tools.tool import Tool


def notebook_tools(*, refuse_credentials: bool) -> list[Tool[Any]]:
    return [
        Tool(
            "notebook_read",
            "Read an .ipynb as cells. Set cell for one cell's whole output and plots.",
            NotebookReadArguments,
            NotebookRead,
            [Category.READ],
        ),
        Tool(
            "notebook_edit",
            "Change a cell (from 1) of an .ipynb you have read. An insert gets that number.",
            NotebookEditArguments,
            partial(NotebookEdit, refuse_credentials=refuse_credentials),
            [Category.WRITE],
        ),
    ]
