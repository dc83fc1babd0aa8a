"""What each command does. Results go to standard output, and progress to standard error."""

import json
import os
import sys
from argparse import Namespace
from collections import Counter
from importlib import import_module
from pathlib import Path

from bbb_experiments import records, results
from bbb_experiments.cli.promote import promote as ship
from bbb_experiments.cli.promote import tabulate
from bbb_experiments.cli.status import report
from bbb_experiments.errors import UserError
from bbb_experiments.presentation import style
from bbb_experiments.registry import planned
from bbb_experiments.runs import Settings, pool, runner
from bbb_experiments.runs.verify import UNSAMPLED, Finding
from bbb_experiments.runs.verify import verify as examine
from bbb_experiments.storage import write_atomically
from bbb_experiments.sweep import cpu_seconds, load, paper_grid, rank
from bbb_experiments.workspace import Workspace


def run(arguments: Namespace) -> None:
    workspace = _workspace(arguments)
    style.use()
    for exhibit in results.exhibits(arguments.names, workspace, arguments.settings, arguments.images):
        paths = exhibit.export(workspace.out, workspace.profile)
        print(f"{workspace.out / exhibit.name}.{{{','.join(path.suffix[1:] for path in paths)}}}")


def status(arguments: Namespace) -> int:
    if unknown := [name for name in arguments.names if name not in planned()]:
        raise UserError(f"experiment must be one of {', '.join(planned())}, got {unknown[0]!r}")
    workspace = _workspace(arguments)
    print(f"Profile {workspace.profile}, in {workspace.out}")
    for experiment in arguments.names or planned():
        print(*report(experiment, workspace), sep="\n")
    _, faults = records.survey(_known_records(workspace, "*"))
    for fault in faults.values():
        print(f"Unusable: {fault}")
    return int(bool(faults))


def verdicts(arguments: Namespace) -> None:
    judged = import_module("bbb_experiments.claims").judge(_workspace(arguments))
    if arguments.json:
        fields = ("id", "verdict", "paper", "ours", "within_noise")
        print(json.dumps([{name: getattr(each, name) for name in fields} for each in judged], indent=1))
        return
    for each in judged:
        lines = [
            ("but", "within noise" * each.within_noise),
            ("claim", each.claim),
            ("paper", each.paper),
            ("ours", each.ours),
        ]
        print(f"{each.id}: {each.verdict}", *(f"  {label + ':':6} {text}" for label, text in lines if text), sep="\n")
    print("A range in brackets is a 95% interval.")


def verify(arguments: Namespace) -> int:
    paths = records.select(arguments.records or runner.SHIPPED, arguments.names)
    workspace = _workspace(arguments)
    sound, faults = records.survey(paths)
    counts: Counter[str] = Counter()
    damaged = [Finding(path.stem, "FAILED", str(fault)) for path, fault in faults.items()]
    for findings in damaged, examine(sound, workspace, arguments.sample, arguments.seed):
        for finding in findings:
            counts[finding.outcome] += 1
            if finding.detail != UNSAMPLED:
                print(finding, flush=True)
    print(f"Records: {', '.join(f'{count} {outcome}' for outcome, count in sorted(counts.items()))}.")
    return int(bool(counts["FAILED"] or (arguments.strict and counts["not comparable"])))


def sweep(arguments: Namespace) -> None:
    runs = load(arguments.file) if arguments.file else paper_grid()
    on_cluster = arguments.scheduler is not None
    if on_cluster and arguments.jobs is not None:
        raise UserError("--jobs is for this machine; with --scheduler, each of the cluster's workers takes one run")
    workspace = _workspace(arguments, "cpu" if on_cluster else None)  # only the workers need have the GPU
    print(_forecast(runs, workspace, on_cluster), flush=True)
    if arguments.dry_run:
        return
    if on_cluster:
        from bbb_experiments.sweep import cluster

        finished = cluster.run_all(runs, workspace, arguments.scheduler, arguments.device or os.getenv("BBB_DEVICE"))
    else:
        finished = pool.run_all(runs, workspace, keep_failed=True)
    for failed in (record for record in finished if record.failed):
        print(f"Failed: {failed.summary['failed']}", file=sys.stderr)
    ranking = rank(finished)
    path = workspace.out / f"sweep-{arguments.file.stem if arguments.file else 'paper'}.csv"
    write_atomically(path, ranking.to_csv(lineterminator="\n").encode())
    if arguments.top:
        shown = ranking.drop(columns="records").head(arguments.top).reset_index()
        print(shown.to_string(index=False, na_rep="-", float_format="{:.6g}".format))
    print(f"The whole ranking is in {path}")


def study(arguments: Namespace) -> None:
    parts, workspace = import_module("bbb_experiments.study").PARTS, _workspace(arguments)
    if unknown := [name for name in arguments.names if name not in parts]:
        raise UserError(f"the study has no part {unknown[0]!r}; it has {', '.join(parts)}")
    chosen = {
        name: [run for run in parts[name]() if arguments.seed in (None, run.seed)] for name in arguments.names or parts
    }
    if not any(chosen.values()):
        raise UserError(f"no run of {' or '.join(chosen)} has the seed {arguments.seed}")
    for name, runs in chosen.items():
        if runs:
            print(f"{name}: {_forecast(runs, workspace, on_cluster=False)}", flush=True)
    if not arguments.dry_run:
        workspace.train(sorted((run for runs in chosen.values() for run in runs), key=lambda run: run.seed))


def bench(arguments: Namespace) -> int:
    workspace, module = _workspace(arguments), import_module("bbb_experiments.bench")
    report = getattr(arguments, "tests", None)
    record = module.measure(workspace, report and module.gpu_tests.tally(report))
    print(json.dumps(records.as_stored(record.summary), indent=1) if arguments.json else module.report(record))
    print(f"The record is {runner.record_path(record.key, workspace)}", file=sys.stderr)
    return int(bool(report) and not module.gpu_tests.passed(record))


def promote(arguments: Namespace) -> None:
    workspace, shipped = _workspace(arguments), arguments.to or runner.SHIPPED
    if arguments.search:
        if arguments.names or arguments.to or arguments.weights:
            raise UserError("--search writes a table beside its file, and takes no NAME, --to or --weights")
        print(f"The table is in {tabulate(arguments.search, workspace.out / 'records')}")
        return
    paths = records.select(workspace.out / "records", arguments.names)
    weights = [runner.weights_path(path.stem, workspace) for path in paths if arguments.weights]
    copied = ship(paths, shipped, weights)
    print(f"Records: {len(copied)} copied to {shipped}, {len(paths) - len(copied)} there already.")
    if weights:
        print(f"Weights: {len(weights)} copied.")


def _workspace(given: Namespace, device: str | None = None) -> Workspace:
    return Workspace.open(given.profile, given.out, given.data, device or given.device, given.jobs, given.fused)


def _known_records(workspace: Workspace, experiment: str) -> list[Path]:
    folders = workspace.out / "records", runner.SHIPPED
    return [path for folder in folders for path in folder.rglob(f"{experiment}-*.json")]


def _forecast(runs: list[Settings], workspace: Workspace, on_cluster: bool) -> str:
    """How many of the runs are left, and what they will cost. It needs no data and no cluster."""

    def finished(settings: Settings) -> bool:
        if on_cluster:  # only the workers know their noise generator
            return bool(runner.find(settings, workspace.out / "records", runner.expected_checksum(settings, workspace)))
        return runner.record_path(runner.expected_key(settings, workspace), workspace).exists()

    experiment, left = runs[0].experiment, [each for each in runs if not finished(each)]
    text = f"{len(runs):,} run{'s' * (len(runs) > 1)} of {experiment}: {len(runs) - len(left):,} finished, {len(left):,} to do."
    if not left:
        return text
    seconds = cpu_seconds(left, records.survey(_known_records(workspace, experiment))[0])
    if seconds is None:
        return f"{text} Their cost is unknown until a run of {experiment} has finished."
    amount, unit = (seconds / 3600, "hours") if seconds >= 3600 else (seconds / 60, "minutes")
    return f"{text} Estimated cost: {amount:,.1f} CPU-{unit}."
