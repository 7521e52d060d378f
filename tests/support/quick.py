"""A project whose command line runs in this process, for tests that call it often."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

from click.testing import CliRunner

from harness_bridge.cli import main
from tests.support.project import Project


class QuickProject(Project):
    def harness(self, *arguments, exits=0):
        words = list(map(str, arguments))
        # A command starts an event loop, and the test's thread may have one already.
        with chdir(self.root), ThreadPoolExecutor(1) as thread:
            done = thread.submit(CliRunner().invoke, main, words, catch_exceptions=False).result()
        assert done.exit_code == exits, done.output
        return done
