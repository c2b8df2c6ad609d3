"""Runs `jobfit agent` on a FakeNode."""

import re
import urllib.request

from support.polling import wait_until

PROXYLESS_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Agent:
    def __init__(self, jobfit, node, *options):
        self.log_file = jobfit.directory / "agent.log"
        with self.log_file.open("w") as log:
            arguments = ["agent", "--proc", node.proc_directory, "--metrics", "0", *options]
            self.process = jobfit.start_process(*arguments, stderr=log)
        node.children.append(self.process)
        self.port = self.wait_for_log(r"on port (\d+)")[1]

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.log_file.read_text()))

    def fetch_metrics(self):
        return PROXYLESS_OPENER.open(f"http://127.0.0.1:{self.port}/metrics").read().decode()

    def wait_for_job_count(self, job_count):
        wait_until(lambda: self.fetch_metrics().count("jobfit_job_reserved_bytes{") == job_count)
        return self

    def stop_and_read_log(self):
        self.process.terminate()
        assert self.process.wait(20) == 0
        return self.log_file.read_text()
