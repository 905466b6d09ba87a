"""The exported page, and the module in a page, in headless Chromium."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from helpers import LIKE_THE_BASE, MARKUP, skip_unless, tiny
from javascript import MANY_SCRIPTS, OUTPUTS, assert_agrees
from playwright.sync_api import expect, sync_playwright

from hf_quasitree import load
from hf_quasitree.export.js.exporting import export_js

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [skip_unless(CHROMIUM, "needs chromium on the PATH"), pytest.mark.slow]
expect.set_options(timeout=60_000)


class Server(ThreadingHTTPServer):
    """Like a static Space, it sends the weights from another origin. Half of them wait until `may_finish` is set."""

    def __init__(self, folder, policy):
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.policy = policy
        self.requests = []
        self.may_finish = threading.Event()
        self.may_finish.set()


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/weights.bin":
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/weights.bin?stored")
            self.end_headers()
        else:
            super().do_GET()

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()

    def copyfile(self, source, target):
        if "weights" in self.path:
            target.write(source.read(4_000_000))
            self.server.may_finish.wait()
        super().copyfile(source, target)

    def log_message(self, *_):
        pass


@contextmanager
def served(folder, policy=None):
    with Server(folder, policy) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server, f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.may_finish.set()
            server.shutdown()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        flags = [
            "--disable-gpu",
            "--disable-quic",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
        ]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_page()
        browser.close()


@pytest.mark.parametrize(("name", "policy"), [("shop", None), ("assistant", None), ("assistant", "script-src 'self'")])
def test_the_module_answers_as_the_engine_does_in_many_scripts(name, policy, in_javascript, page):
    """The policy forbids WebAssembly."""
    checkpoint, folder = in_javascript(name)
    program = f"""async (json) => {{
      const {{ load }} = await import("./index.js");
      const given = JSON.parse(json);
      return JSON.stringify(await (async () => {{ {OUTPUTS} }})());
    }}"""
    with served(folder, policy) as (_, address):
        page.goto(address)
        outputs = json.loads(page.evaluate(program, json.dumps({"texts": MANY_SCRIPTS})))
    assert_agrees(outputs, load(checkpoint), MANY_SCRIPTS)


def test_the_page_shows_its_loading_then_answers_and_sends_nothing(in_javascript, page):
    checkpoint, folder = in_javascript("shop")
    texts = ["I forgot my password", "Где моя посылка?", "返金してください", "أريد إلغاء طلبي", "मेरा पार्सल कहाँ है"]
    addresses = []
    page.context.on("request", lambda request: addresses.append(request.url))
    with served(folder) as (server, address):
        server.may_finish.clear()
        page.goto(address)
        expect(page.locator("#status")).to_contain_text(re.compile(r"Loading the model: [34]\.\d of 2\d\.\d MB"))
        page.fill("#text", texts[0])
        server.may_finish.set()
        expect(page.locator(".given")).to_contain_text("sign in")
        expect(page.locator("#loading")).to_be_hidden()

        while_loading = [*server.requests], [*addresses]
        for text, answer in zip(texts, load(checkpoint).predict(texts), strict=True):
            page.fill("#text", "")
            expect(page.locator("#answer")).to_be_empty()
            page.fill("#text", text)
            expect(page.locator(".given")).to_contain_text(answer["label"])
            percent = page.locator(".given :last-child").inner_text()
            assert float(percent.removesuffix("%")) == pytest.approx(100 * answer["score"], abs=2)
        assert (server.requests, addresses) == while_loading
    assert {urlsplit(address).port for address in addresses} == {server.server_port}


def test_the_page_marks_spans_and_shows_a_text_as_text(in_javascript, page):
    with served(in_javascript("assistant", "en")[1]) as (_, address):
        page.goto(address)
        page.fill("#text", f"😍 What is the weather in Paris tomorrow? {MARKUP}")
        expect(page.locator("mark").first).to_contain_text(re.compile(r"^Paris\w+ \d+%$"))
        expect(page.locator(".marked")).to_contain_text('<img src="x">')
        assert page.locator("img").count() == 0

        page.fill("#text", "a " * 17_000)
        expect(page.locator("#error")).to_contain_text("The text has more than 16,384 words")
        expect(page.locator("#answer")).to_be_empty()


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        ({"num_labels": 1}, "Score"),
        ({"problem_type": "multi_label_classification", "id2label": {0: MARKUP, 1: "b", 2: "c"}}, MARKUP),
        (None, "Embedding of 7 numbers"),
    ],
)
def test_the_page_shows_every_kind_of_answer(fields, shown, page, tmp_path):
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain", **fields or {})
    for part in (model if fields else model.base_model, tokenizer):
        part.save_pretrained(tmp_path)
    export_js(tmp_path, tmp_path / "js")
    with served(tmp_path / "js") as (_, address):
        page.goto(address)
        page.fill("#text", "A good film")
        expect(page.locator("#answer")).to_contain_text(shown)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("weights.bin", None, "weights.bin cannot be read (HTTP status 404)"),
        ("weights.bin", b"\x1f\x8b\x08", "is cut short or damaged"),
        ("index.js", None, "index.js or worker.js is missing"),
    ],
)
def test_the_page_says_why_it_cannot_load(name, content, message, in_javascript, page, tmp_path):
    shutil.copytree(in_javascript("shop", "en")[1], tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(name))
    if content:
        (tmp_path / name).write_bytes(content)
    with served(tmp_path) as (_, address):
        page.goto(address)
        expect(page.locator("#error")).to_contain_text(message)
