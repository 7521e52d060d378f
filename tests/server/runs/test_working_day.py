"""The real Claude Code downloads, serves and comes back, as a person at a terminal sees it."""

from harness_bridge.testing import Call, Say
from tests.support.commands import any_command, needs_sandbox, sh
from tests.support.hosts import fetching, free_port, web_server
from tests.support.isolation import PUBLIC
from tests.support.terminal import Terminal

pytestmark = needs_sandbox


def test_the_terminal_shows_hosts_ports_and_hints_and_tmp_lasts_across_turns(project, claude):
    port, policy = free_port(), any_command(project)
    serving = ["python", "-m", "http.server", str(port)]
    waiting = f"until bash -c ': < /dev/tcp/127.0.0.1/{port}'; do sleep 0.1; done"
    with web_server(PUBLIC) as site:
        claude.extend(
            [
                Call("cmd_run", {"argv": fetching(site.url, site.url, site.url)}),
                Call("cmd_run", {"argv": serving, "background": True}),
                Call("cmd_run", {"argv": sh(f"{waiting}; echo kept > /tmp/note; touch ~/a")}),
                Say("Done."),
            ]
        )
        with Terminal(project, "run", "claude", "Go", "--policy", policy, columns=200) as terminal:
            terminal.expect(f"wants to reach {PUBLIC}")
            terminal.expect("Allow?")
            terminal.type("y\n")
            assert terminal.exit_code() == 0
    assert terminal.text.count(f"✓ connect {PUBLIC}, port {site.port}") == 1
    assert f"Port {port} is open at http://localhost:{port}" in terminal.text
    assert "! The sandbox may have refused a write." in terminal.text

    claude.extend([Call("cmd_run", {"argv": ["cp", "/tmp/note", "."]})])
    (run,) = project.json("runs")
    project.harness("run", "claude", "--resume", run["id"], "Again", "--policy", policy)
    assert project.read("note") == "kept\n"
