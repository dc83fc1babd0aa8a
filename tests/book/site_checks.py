"""Checks of a built site. Each returns the faults that it finds, as sentences."""

import re
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urljoin, urlsplit

import nbformat
import pypdf
from book_tools import run, tool
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from bbb_experiments.presentation import style

PHONE = {"width": 390, "height": 844}
PAPER = {"width": 680, "height": 960}  # what A4 leaves between its margins
POINTS_PER_INCH = 72

# Stands in for the box that shrinks a float to the line, so that one which needs to lose more than a fifth is overfull.
LEGIBLE = r"""\makeatletter\AtBeginDocument{\let\free\resizebox
\def\fixed#1#2{\scalebox{0.8}}\def\resizebox{\@ifstar{\free*}\fixed}}\makeatother"""
ARTICLES = {
    "one column": r"\documentclass{article}",
    "two columns": r"\documentclass[twocolumn]{article}",
    "two columns, legibly": r"\documentclass[twocolumn]{article}" + LEGIBLE,
}

UNFOLD = r"""async () => {
    await window.MathJax?.startup?.promise;
    document.querySelectorAll("article details").forEach(details => details.open = true);
    await Promise.allSettled([document.fonts.ready, ...[...document.images].map(image => image.decode())]);
    for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
}"""

# Each displayed equation and table that reaches beyond a box around it, and whether a sign can be seen above that box.
CUT_OFF = r"""() => [...document.querySelectorAll("article :is(mjx-container[display] > svg, table)")].flatMap(thing => {
    const boxes = [];
    for (let box = thing.parentElement; box.matches("article, article *"); box = box.parentElement) boxes.push(box);
    const beyond = box => thing.getBoundingClientRect().right > box.getBoundingClientRect().right + 1.5;
    const signed = box => box.previousElementSibling?.matches(".scroll-sign") && box.previousElementSibling.checkVisibility();
    const text = thing.parentElement.textContent.replace(/\s+/g, " ").slice(0, 60);
    return boxes.some(beyond) ? [{kind: thing.localName == "svg" ? "equation" : "table", text, signed: boxes.some(signed)}] : [];
})"""

# Each table that scrolls, and whether its first row's label is still in view when it is scrolled to its end.
LABELS_IN_VIEW = r"""() => [...document.querySelectorAll("article :has(> table)")].flatMap(box => {
    box.scrollLeft = box.scrollWidth;
    const label = box.querySelector("tbody tr:has(td) > :first-child");
    const seen = box.scrollLeft > 1 && [label.textContent, label.getBoundingClientRect().left > box.getBoundingClientRect().left - 2];
    box.scrollLeft = 0;
    return seen ? [seen] : [];
})"""

# The least ratio of luminances, as WCAG defines it, between a piece of an element's text and the element's background.
CONTRAST = r"""element => {
    const pen = document.createElement("canvas").getContext("2d");
    const luminance = (...layers) => {
        for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
        const linear = [...pen.getImageData(0, 0, 1, 1).data].map(v => v < 11 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
    };
    const behind = [document.body, element].map(box => getComputedStyle(box).backgroundColor);
    const ratio = text => luminance(...behind, getComputedStyle(text).color) / luminance(...behind);
    return Math.min(...[...element.querySelectorAll(".pre")].map(ratio).map(each => Math.max(each, 1 / each)));
}"""

# MathJax draws an unknown command in red rather than failing. The theme's own boxes can scroll, as well as the window.
# A line that happens to start with a number or a minus makes a list that is two of: numbered, of one item, in mid-sentence.
PAGE_FAULTS = r"""() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, .math").forEach(node => node.remove());
    const interrupts = list => list.matches("p + *") && /[\w,]\s*$/.test(list.previousElementSibling.textContent);
    const stray = list => [list.localName == "ol", list.children.length == 1, interrupts(list)].filter(Boolean).length > 1;
    const overflow = Math.max(...all(":has(article)").map(box => box.scrollWidth - box.clientWidth));
    return [
        ...(overflow > 0 ? [`scrolls sideways: by ${overflow} px`] : []),
        ...all("article :is(ol, ul)").filter(stray).map(list => `stray list: ${list.textContent.trim().slice(0, 60)}`),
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


def browser_faults(context, address, may_scroll=("table",)):
    """What is wrong with a page, with everything on it unfolded: on the screen, and then on paper."""
    with visit(context, address) as (page, faults):
        page.evaluate(UNFOLD)
        faults += page.evaluate(PAGE_FAULTS)
        cut_off = page.evaluate(CUT_OFF)
        faults += [f"cut off with no sign: {each['text']}" for each in cut_off if not each["signed"]]
        faults += [f"too wide: {each['text']}" for each in cut_off if each["kind"] not in may_scroll]
        faults += [f"row label scrolls away: {label}" for label, seen in page.evaluate(LABELS_IN_VIEW) if not seen]
        page.emulate_media(media="print")
        page.set_viewport_size(PAPER)
        page.evaluate(UNFOLD)
        faults += [f"cut off in print: {each['text']}" for each in page.evaluate(CUT_OFF)]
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


def notebook_links(path):
    """Where each link in a notebook's Markdown and outputs leads."""
    cells, render = nbformat.read(path, as_version=4).cells, MarkdownIt().render
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    html = [render(cell.source) for cell in cells if cell.cell_type == "markdown"]
    html += [data.get("text/html", "") + render(data.get("text/markdown", "")) for data in outputs]
    return [link["href"] for link in BeautifulSoup("".join(html), "html.parser").select("a[href]")]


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


def latex_faults(floats, folder, article):
    """Compile each float beside its picture, in one of ``ARTICLES``, with only the packages that its first line names."""
    faults, bodies = [], {}
    for path in floats:
        source = path.read_text(encoding="ascii")
        body = rf"\typeout{{FILE {path.name}}}\graphicspath{{{{{path.parent}/}}}}" + f"\n{source}\\clearpage\n"
        bodies.setdefault(re.search(r"\\usepackage{.*?}", source)[0], []).append(body)
    for packages, body in bodies.items():
        (folder / "paper.tex").write_text(
            f"{ARTICLES[article]}{packages}\\begin{{document}}\n{''.join(body)}\\end{{document}}\n"
        )
        options = ["-interaction=nonstopmode", "-draftmode", "-no-shell-escape"]
        result = run(tool("pdflatex"), *options, "paper.tex", cwd=folder)
        found = [
            f"{part.split()[0]}: {fault}"
            for part in result.stdout.split("\nFILE ")[1:]
            for fault in re.findall(r"^(?:!|Overfull|LaTeX Warning: Float too large).*", part, re.MULTILINE)
        ]
        faults += found or ([result.stdout] if result.returncode else [])
    return faults
