"""How to cite an exhibit, and where its numbers came from."""

import os
import time
from collections.abc import Iterable

import yaml

from bbb_experiments.presentation.exhibits import Exhibit
from bbb_experiments.presentation.markup import to_latex
from bbb_experiments.runs.provenance import ROOT, commit, hardware, version

AUTHOR = "The bbb contributors"
TITLE = "Weight Uncertainty in Neural Networks, Reproduced"
YEAR = 2026
VERSION = version("bbb").rpartition("!")[2]  # without the epoch, which is only for pip

_PAPER_BIBTEX = """@inproceedings{blundell2015weight,
  author    = {Blundell, Charles and Cornebise, Julien and Kavukcuoglu, Koray and Wierstra, Daan},
  title     = {Weight Uncertainty in Neural Networks},
  booktitle = {International Conference on Machine Learning},
  year      = {2015}
}"""


def sentence(exhibit: Exhibit, profile: str) -> str:
    """A credit line that names the exhibit, the book's version and commit, the paper, and any address."""
    short = f", {exhibit.origin(profile)}" if exhibit.departs(profile) else ""
    return (
        f"“{exhibit.heading}”, from {TITLE} ({AUTHOR}, {YEAR}; {_edition()}{short}), "
        "a reproduction of Blundell, Cornebise, Kavukcuoglu and Wierstra, “Weight Uncertainty in Neural Networks”, "
        f"ICML 2015. {_address()}"
    ).strip()


def entry(exhibit: Exhibit, profile: str) -> str:
    """The exhibit's own BibTeX entry."""
    note = to_latex(exhibit.note(profile))
    return _misc(f"bbb-{exhibit.name}", exhibit.heading, rf"In \emph{{{TITLE}}}, {_edition()}", note)


def bib_file(entries: Iterable[str]) -> str:
    """The entries of the book, of the paper, and then these."""
    return "\n\n".join([_misc("bbb", TITLE, _edition().capitalize()), _PAPER_BIBTEX, *entries]) + "\n"


def provenance(exhibit: Exhibit, profile: str, device: str) -> dict[str, str]:
    """Facts about the runs behind an exhibit or, if it has no records, about this process running on ``device``."""
    seeds = sorted(record.settings["seed"] for record in exhibit.records) if exhibit.seeds is None else exhibit.seeds
    facts = {"Made under": exhibit.origin(profile), "Seeds": _distinct(seeds) or "none"}
    if not exhibit.records:
        return facts | {
            "Commit": commit(),
            "Hardware": hardware(device),
            "Duration": f"{duration(time.process_time())} of processor time for the chapter up to here",
            "Records": "none: computed by this page",
        }
    runs = [record.provenance for record in exhibit.records]
    machines = (f"{run['hardware']}, {run['device']}, threads: {run['threads']}" for run in runs)
    bound = "at least " if any(run.get("resumed") for run in runs) else ""  # a resumed run times only its last stretch
    return facts | {
        "Commit": _distinct(run["commit"] for run in runs),
        "Hardware": _distinct(machines, "; "),
        "Duration": f"{bound}{duration(sum(run['duration'] for run in runs))} in all",
        "Records": _distinct(record.key for record in exhibit.records),
    }


def _misc(key: str, title: str, published: str, note: str = "") -> str:
    fields = {
        "author": f"{{{AUTHOR}}}",
        "title": f"{{{to_latex(title)}}}",
        "howpublished": published,
        "note": f"{note} A reproduction of Blundell et al. (2015)".lstrip(),
        "url": _address(),
        "year": YEAR,
    }
    lines = (f"  {name:12} = {{{value}}}" for name, value in fields.items() if value)
    return f"@misc{{{key},\n" + ",\n".join(lines) + "\n}"


def _edition() -> str:
    digest, dash, dirty = commit().partition("-")
    return f"version {VERSION}" + ("" if digest == "unknown" else f", commit {digest[:12]}{dash}{dirty}")


def _address() -> str:
    """Where the site is published, as its builder says or else a clone's ``_config.yml``; failing that, the repository."""
    path = ROOT / "_config.yml"
    config = yaml.safe_load(path.read_text(encoding="utf-8")) if path.exists() else {}
    site, repository = config.get("html", {}).get("baseurl"), config.get("repository", {}).get("url")
    return os.environ.get("BBB_SITE_URL") or site or repository or ""


def _distinct(values: Iterable[object], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(map(str, values)))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
