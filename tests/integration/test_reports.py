"""The HTML reports, as a real browser shows them."""

import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from onnx.helper import make_node as node
from PIL import Image

from support import graphs
from support.cli import require

HOSTILE = '"><img src=x onerror="document.body.remove()"><script>document.body.remove()</script>'
CHARTS = {
    "bench": ["Speed against batch size", "Latency distribution", "Time by provider and operator"],
    "tune": ["The plan", "Accuracy", "Fingerprint", "Time by provider and operator"],
    "explain": ["Time by provider and operator"],
}
# Of the first series or the plan, and of the bars of time.
COLOURS = {"bench": (0x2F, 0x6F, 0xDE), "tune": (0x2F, 0x6F, 0xDE), "explain": (0x5D, 0x68, 0x78)}
FLAGS = {
    "bench": ["--batch", "1,8", "--duration", "200ms"],
    "tune": ["--budget", "4s"],
    "explain": [],
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("command", CHARTS)
def test_a_page_stands_alone_and_keeps_names_as_text(ortune, tmp_path, command):
    x, y = graphs.value(HOSTILE, ["batch", 4]), graphs.value("y", ["batch", 4])
    model = graphs.save(
        tmp_path / "m.onnx", [node("Relu", [HOSTILE], ["y"], name=HOSTILE)], [x], [y]
    )
    file, picture = tmp_path / "report.html", tmp_path / "report.png"
    ortune(command, model, "--report", file, *FLAGS[command])

    browser = [
        require("chromium"),
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    browser += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
        "--window-size=1200,2400",
    ]
    shown = subprocess.run(
        [*browser, "--dump-dom", file.as_uri()], capture_output=True, text=True, timeout=120
    )
    page = Page(shown.stdout)
    assert all(title in page.text for title in [*CHARTS[command], HOSTILE])
    assert "Speed against accuracy" not in page.text  # No precision was lowered.
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href", "onerror"}

    subprocess.run(
        [*browser, f"--screenshot={picture}", file.as_uri()], capture_output=True, timeout=120
    )
    pixels = np.array(Image.open(picture).convert("RGB"))
    assert (pixels == COLOURS[command]).all(axis=2).sum() > 30
