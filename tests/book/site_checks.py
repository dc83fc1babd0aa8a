"""Checks of a built site. Each returns the faults that it finds, as sentences."""

import re
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urljoin, urlsplit

import pypdf
from book_tools import run, tool
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

from bbb_experiments.presentation import style

PHONE = {"width": 390, "height": 844}
POINTS_PER_INCH = 72

# MathJax draws an unknown command in red rather than failing. The theme's own boxes can scroll, as well as the window.
PAGE_FAULTS = r"""async () => {
    await window.MathJax?.startup?.promise;
    document.querySelectorAll("article details").forEach(details => details.open = true);
    const all = selector => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, .math").forEach(node => node.remove());
    await Promise.allSettled(all("img").map(image => image.decode()));
    const overflow = Math.max(...all(":has(article)").map(box => box.scrollWidth - box.clientWidth));
    return [
        ...(overflow > 0 ? [`scrolls sideways: by ${overflow} px`] : []),
        ...all(".math").filter(m => !m.querySelector("mjx-container")).map(m => `not typeset: ${m.textContent}`),
        ...all("mjx-container:has([data-mjx-error], [fill=red])").map(m => `bad maths: ${m.textContent}`),
        ...(prose.textContent.match(/\$.{0,40}|\\[a-zA-Z(\[].{0,40}/g) ?? []).map(text => `raw TeX: ${text}`),
        ...all("img").filter(image => !image.naturalWidth).map(image => `broken image: ${image.src.slice(0, 99)}`),
        ...all("img").filter(image => !image.alt.trim() || /_images\/|\.png$/.test(image.alt))
            .map(image => `no alt text: ${image.src.slice(0, 99)}`),
    ];
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def offline_browser():
    """Chromium, unable to resolve any name."""
    program = tool("chromium", "chromium-browser", "google-chrome")
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


@contextmanager
def served(site):
    """The site's address on the loopback interface: below the root, as on GitHub Pages."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        finally:
            server.shutdown()


@contextmanager
def visit(context, address):
    """The page, loaded, and a list that gathers its errors."""
    faults = []
    with context.new_page() as page:
        page.set_default_timeout(120_000)
        page.on(
            "console",
            lambda said: said.type == "error" and faults.append(f"console: {said.text} {said.location['url']}"),
        )
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.goto(address)
        yield page, faults


def browser_faults(context, address):
    """What is wrong with a page, with everything on it unfolded."""
    with visit(context, address) as (page, faults):
        faults += page.evaluate(PAGE_FAULTS)
        return sorted(set(faults))


@cache
def parsed(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def link_faults(site, path):
    """The page's links that lead to no file of the site, or to no anchor in it."""
    faults, here = [], f"/site/{path.relative_to(site).as_posix()}"
    for link in sorted({element["href"] for element in parsed(path).select("a[href]")}):
        address = urlsplit(urljoin(here, link))
        if address.scheme or address.netloc:
            continue
        target = site / unquote(address.path).removeprefix("/site/")
        if not target.is_relative_to(site) or not target.is_file() or not target.stat().st_size:
            faults.append(f"broken link: {link}")
        elif address.fragment and unquote(address.fragment) not in anchors(target):
            faults.append(f"no such anchor: {link}")
    return faults


@cache
def anchors(path):
    return {element["id"] for element in parsed(path).select("[id]")}


def launch_links(path):
    return [link["href"] for link in parsed(path).select(".dropdown-launch-buttons a, a.btn-source-repository-button")]


def pdf_faults(path):
    (page,) = pypdf.PdfReader(path).pages
    faults = ["holds a raster image"] if page.images.keys() else []
    if (inches := page.mediabox.width / POINTS_PER_INCH) not in (style.COLUMN, style.TEXT):
        faults.append(f"is {inches:g} inches wide, which is neither a column nor the text")
    fonts = [font.get_object() for font in page["/Resources"].get("/Font", {}).values()]
    if not fonts:
        faults.append("has no font")
    for font in fonts:
        descriptor = font.get("/DescendantFonts", [font])[0].get_object().get("/FontDescriptor", {})
        if font["/Subtype"] == "/Type3":
            faults.append(f"has the Type 3 font {font['/BaseFont']}")
        elif not any(key.startswith("/FontFile") for key in descriptor.get_object()):
            faults.append(f"does not embed {font['/BaseFont']}")
    return faults


def latex_faults(table, folder):
    """Compile a table in a document as wide as a paper's text, with only the packages that its first line names."""
    source = table.read_text(encoding="ascii")
    packages = re.search(r"\\usepackage{.*?}", source)[0]
    preamble = rf"\documentclass{{article}}{packages}\setlength{{\textwidth}}{{{style.TEXT}in}}\hfuzz=3pt"
    (folder / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{source}\\end{{document}}\n")
    result = run(
        tool("pdflatex"), "-interaction=nonstopmode", "-draftmode", "-no-shell-escape", "paper.tex", cwd=folder
    )
    faults = re.findall(r"^(?:!|Overfull \\hbox).*", result.stdout, re.MULTILINE)
    return faults or ([result.stdout] if result.returncode else [])
