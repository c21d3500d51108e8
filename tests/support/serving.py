"""A running `ortune serve`, and plain requests to it."""

import http.client
import json
import signal
import socket
import tempfile
import time

RELOADS = "ortune_reloads_total"
FAILED_RELOADS = RELOADS + '{outcome="failed"}'


class Server:
    def __init__(self, ortune, *args):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = ortune.start("serve", *args, "--port", 0, "--json", stderr=self.log)
        started = json.loads(self.process.stdout.readline())
        assert "url" in started, started
        self.url, self.port = started["url"], int(started["url"].rsplit(":", 1)[1])

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.process.send_signal(signal.SIGKILL if kind else signal.SIGTERM)
        self.printed = self.process.communicate(timeout=60)[0]
        self.log.seek(0)
        self.logged = self.log.read()
        self.log.close()
        assert kind or self.process.returncode == 0, self.logged

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def send(self, path, body=None, **headers):
        """Returns the connection. A body that is no bytes goes as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        names = {name.replace("_", "-"): str(value) for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, data, names)
        return connection

    def ask(self, path, body=None, **headers):
        return answer(self.send(path, body, **headers))

    def metric(self, start):
        lines = self.ask("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(start))

    def reload(self):
        """Sends SIGHUP, and returns whether all went well."""
        before, failed = (self.metric(name) for name in (RELOADS, FAILED_RELOADS))
        self.process.send_signal(signal.SIGHUP)
        until(lambda: self.metric(RELOADS) > before)
        return self.metric(FAILED_RELOADS) == failed


def until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    raise TimeoutError


def tensor(array, name="x", **more):
    """A KServe request for one input of float32."""
    given = {"name": name, "datatype": "FP32", "shape": array.shape, "data": array.ravel().tolist()}
    return {"inputs": [given], **more}


def answer(connection):
    response = connection.getresponse()
    response.text = response.read().decode(errors="replace")
    if response.getheader("Content-Type") == "application/json":
        response.json = json.loads(response.text)
    connection.close()
    return response
