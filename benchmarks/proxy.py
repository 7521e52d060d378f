"""The proxy's rows of make bench: a large download through it, beside the same one direct."""

import statistics

from benchmarks.bench import run
from benchmarks.client import bridge
from benchmarks.report import row
from tests.support.hosts import Quiet, web_server
from tests.support.isolation import PUBLIC
from tests.support.project import Project

MEGABYTE = b"x" * 1024 * 1024
POLICY = f"""
extends = "coding"
sandbox.mode = "required"
[[allow]]
commands = ["curl ..."]
[[allow]]
category = "connect"
hosts = ["{PUBLIC}"]
"""


class Download(Quiet):
    def do_GET(self):  # noqa: N802
        megabytes = int(self.path[1:])
        self.send_response(200)
        self.send_header("Content-Length", str(megabytes * len(MEGABYTE)))
        self.end_headers()
        for _ in range(megabytes):
            self.wfile.write(MEGABYTE)


def proxy_rows(scratch, trees):
    project = Project(scratch / "proxy")
    with web_server(PUBLIC, Download) as host, bridge(project.root, project.policy(POLICY)) as ours:

        def curl(megabytes, *options):
            """It times itself, so that starting the sandbox does not count."""
            report = ["--output", "/dev/null", "--write-out", "%{size_download} %{time_total}"]
            return ["curl", "--silent", "--fail", *report, *options, f"{host.url}/{megabytes}"]

        def milliseconds(report):
            size, seconds = report.split()[-2:]
            assert int(size) == 200 * len(MEGABYTE)
            return float(seconds) * 1000

        ours.call("cmd_run", argv=curl(20))
        small = ours.memory_mib("VmHWM")
        rounds = [
            [
                milliseconds(run(*curl(200))),
                milliseconds(ours.call("cmd_run", argv=curl(200))),
                milliseconds(ours.call("cmd_run", argv=curl(200, "--proxytunnel"))),
            ]
            for _ in range(15)
        ]
        direct, plain, tunnelled = map(statistics.median, zip(*rounds, strict=True))
        row("200 MB through the proxy, plain HTTP", plain, 2, direct, "direct")
        row("200 MB through the proxy, CONNECT", tunnelled, 2, direct, "direct")
        row("Peak memory after those", ours.memory_mib("VmHWM"), 1.1, small, "20 MB", unit="MiB")
