"""How to cite an exhibit, and where its numbers came from."""

import time
from collections.abc import Iterable

from bbb_experiments.presentation.exhibits import Exhibit
from bbb_experiments.presentation.markup import to_latex
from bbb_experiments.runs.provenance import commit, hardware, version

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
    """A credit line that names the exhibit, the book's version and the paper."""
    return (
        f"“{exhibit.heading}”, from {TITLE} ({AUTHOR}, {YEAR}; version {VERSION}, {exhibit.origin(profile)}), "
        "a reproduction of Blundell, Cornebise, Kavukcuoglu and Wierstra, “Weight Uncertainty in Neural Networks”, "
        "ICML 2015."
    )


def bibtex(exhibit: Exhibit, profile: str) -> str:
    """BibTeX entries for the exhibit and for the paper."""
    return f"""@misc{{bbb-{exhibit.name},
  author       = {{{{{AUTHOR}}}}},
  title        = {{{{{to_latex(exhibit.heading)}}}}},
  howpublished = {{In \\emph{{{TITLE}}}, version {VERSION}}},
  note         = {{{exhibit.origin(profile).capitalize()}. A reproduction of Blundell et al. (2015)}},
  year         = {{{YEAR}}}
}}

{_PAPER_BIBTEX}"""


def provenance(exhibit: Exhibit, profile: str, device: str) -> dict[str, str]:
    """Facts about the runs behind an exhibit or, if it has no records, about this process running on ``device``."""
    seeds = exhibit.seeds
    if seeds is None:
        seeds = sorted({record.settings["seed"] for record in exhibit.records if "seed" in record.settings})
    facts = {"Made under": exhibit.origin(profile), "Seeds": _distinct(seeds) or "none"}
    if not exhibit.records:
        return facts | {
            "Commit": commit(),
            "Hardware": hardware(device),
            "Duration": f"{_duration(time.process_time())} of processor time for the chapter up to here",
            "Records": "none: computed by this page",
        }
    runs = [record.provenance for record in exhibit.records]
    machines = (f"{run['hardware']}, {run['device']}, threads: {run['threads']}" for run in runs)
    bound = "at least " if any(run.get("resumed") for run in runs) else ""  # a resumed run times only its last stretch
    return facts | {
        "Commit": _distinct(run["commit"] for run in runs),
        "Hardware": _distinct(machines, "; "),
        "Duration": f"{bound}{_duration(sum(run['duration'] for run in runs))} in all",
        "Records": _distinct(record.key for record in exhibit.records),
    }


def _distinct(values: Iterable[object], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(map(str, values)))


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
