"""A headless Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import os
import subprocess

from tests.needs import program

_BROWSERS = ("chromium-headless-shell", "chromium", "google-chrome")
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    def __init__(self, profile):
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # The protocol is on descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program(*_BROWSERS), *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._sent, self._session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        self._process.wait(timeout=60)
        self._process.stdout.close()

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._sent:
            pass
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "the browser has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        reply = json.loads(message)
        if "method" in reply:
            self.events.append(reply)
            if reply["method"] == "Page.javascriptDialogOpening":
                raise AssertionError("a script of the report's text ran")
        return reply

    def open(self, path, width=1400, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.happened("Page.loadEventFired"):
            self._receive()

    def happened(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map((one) => one.textContent)")

    def click(self, selector, saying=""):
        """With the mouse, so that what is hidden or covered cannot be clicked."""
        x, y = self.evaluate(f"""{{
            const all = [...document.querySelectorAll({selector!r})];
            const node = all.find((one) => one.textContent.includes({saying!r}));
            node.scrollIntoView({{block: "center", inline: "center"}});
            const box = node.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.evaluate("new Promise((done) => setTimeout(done))")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
