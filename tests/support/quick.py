"""A project whose command line runs in this process, for tests that call it often."""

from contextlib import chdir

from click.testing import CliRunner

from harness_bridge.cli import main
from tests.support.project import Project


class QuickProject(Project):
    def harness(self, *arguments, exits=0):
        with chdir(self.root):
            done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == exits, done.output
        return done
