"""run_tasks: the model shows its plan, and how far it has come."""

from collections.abc import Callable
from functools import partial

from pydantic import Field

from harness_bridge import events
from harness_tools.errors import ToolError
from harness_tools.results import Result, valid_unicode
from harness_tools.tool import Arguments, Context, Tool, ToolCall

_MAX_TASKS = 50
_MAX_TEXT = 500


class TaskArguments(Arguments):
    """One entry of the list."""

    text: str
    state: events.TaskState


class TasksArguments(Arguments):
    """The arguments of run_tasks."""

    tasks: list[TaskArguments] = Field(fail_fast=True)


class UpdateTasks(ToolCall):
    """Replaces the run's list of tasks."""

    actions = ()

    def __init__(
        self, emit: Callable[[events.Event], None], arguments: TasksArguments, context: Context
    ) -> None:
        self._emit, self._tasks = emit, arguments.tasks
        if len(self._tasks) > _MAX_TASKS:
            raise ToolError("too_large", f"A list holds {_MAX_TASKS} tasks. Join or drop some.")
        for number, task in enumerate(self._tasks, 1):
            if len(task.text) > _MAX_TEXT:
                raise ToolError(
                    "too_large", f"Task {number} has over {_MAX_TEXT} characters. Shorten it."
                )
            if not task.text.strip():
                raise ToolError("invalid", f"Task {number} has no text. Say what is to be done.")

    async def apply(self) -> Result:
        tasks = tuple(events.Task(valid_unicode(t.text.strip()), t.state) for t in self._tasks)
        self._emit(events.TasksUpdated(tasks=tasks))
        return Result(f"Tasks: {sum(task.state == 'done' for task in tasks)} of {len(tasks)} done.")


def run_tasks(emit: Callable[[events.Event], None]) -> Tool[TasksArguments]:
    description = "Use in work of many steps, to show your plan. Send all tasks each time."
    return Tool("run_tasks", description, TasksArguments, partial(UpdateTasks, emit), ())
