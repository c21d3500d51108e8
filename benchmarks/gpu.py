"""Runs the conformance suite on this machine's accelerator, and races ortune there against stock
ONNX Runtime and PyTorch in FP16: on an embedder, a chess tower and Whisper.

docs/performance.md describes the method.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accelerator import machine, models, table
from accelerator.child import Job
from accelerator.race import Entrant, Failure, Race, reference_answers
from accelerator.workloads import QUICK_ROWS, ROWS, UNITS, Row
from harness import HERE, say

OFFLINE = """For a machine with no network, run `--pack DIR` on one that has it. That writes under
2 MB: the real graphs without their weights, the tokenizers and the inputs. `--from DIR` then gives
every contestant the same seeded weights, and installs nothing. The machine needs ortune's runtime
in the store, and the matching `onnxruntime`, `torch`, `transformers`, `onnx` and `pytest`."""
PEERS = {"stock": table.STOCK, "pooled": table.POOLED, "torch": table.TORCH}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench gpu", description=__doc__, epilog=OFFLINE)
    add, names = parser.add_argument, ", ".join(UNITS)
    add("names", nargs="*", metavar="WORKLOAD", help=f"{names} (default: all)")
    add("--provider", help="(default: the best that is ready; with no GPU, WebGPU on lavapipe)")
    add("--skip", nargs="+", default=[], choices=["conformance", *PEERS], help="leave these out")
    add("--budget", type=float, default=60, help="seconds to tune each workload (default: 60)")
    add(
        "--recipe",
        nargs="*",
        choices=[*UNITS],
        help="give ortune the provider's recipe and do not tune, for these workloads or all",
    )
    add(
        "--variant",
        nargs=2,
        action="append",
        default=[],
        metavar=("WORKLOAD", "JSON"),
        help="also race the recipe with these options of the Python API; repeatable",
    )
    add("--rounds", type=int, choices=range(2, 100), metavar="N", help="(default: 6)")
    add("--quick", action="store_true", help="tiny sizes and 2 rounds, as on lavapipe")
    add("--serial", action="store_true", help="load one workload at a time, as with under 8 cores")
    add("--patience", type=float, default=1800, help="seconds before a step counts as hung")
    add(
        "--store",
        type=Path,
        help="ortune's store (default: one of its own; with --from, $ORTUNE_HOME)",
    )
    add(
        "-o",
        "--output",
        type=Path,
        default=models.FOLDER / "results",
        help="a folder for gpu.md, gpu.json, plans and logs",
    )
    add("--pack", type=Path, metavar="DIR", help="only write what --from needs")
    add("--from", type=Path, metavar="DIR", dest="packs", help="run offline, with seeded weights")
    args = parser.parse_args()
    if unknown := {*args.names, *(name for name, _ in args.variant)} - {*UNITS}:
        parser.error(f"no workload is named {min(unknown)}; choose from {names}")
    if ":" in (args.provider or ""):
        parser.error("--provider takes only a name; give ortune's options with --variant")
    args.names = args.names or [*UNITS]
    try:
        args.variant = [(name, dict(json.loads(text))) for name, text in args.variant]
    except (TypeError, ValueError) as error:
        parser.error(f"--variant takes a JSON object: {error}")
    for name in {*args.names} - {"chess"} if args.packs else ():
        if not (args.packs / f"{name}.tar.xz").exists():
            parser.error(f"{args.packs} has no {name}.tar.xz; write it with --pack")
    return args


def set_variables(args: argparse.Namespace) -> None:
    """The store is not that of the other benchmarks, whose `tune` would race its runtimes."""
    given = args.store or (os.environ.get("ORTUNE_HOME") if args.packs else None)
    os.environ["ORTUNE_HOME"] = str(Path(given or models.FOLDER / "store").resolve())
    for name in ("PLAN", "PROVIDER", "RUNTIME", "THREADS"):
        os.environ.pop(f"ORTUNE_{name}", None)
    os.environ.update(ORTUNE_CONFIG="none", ORTUNE_LOCK="none", OPENBLAS_NUM_THREADS="1")
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    paths = [str(HERE), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if args.packs:
        os.environ.update(ORTUNE_OFFLINE="1", HF_HUB_OFFLINE="1")


@dataclass
class Workload:
    """One model, with its contestants loaded."""

    name: str
    about: dict[str, Any]
    references: dict[Row, dict[int, list[Any]]] = field(default_factory=dict)
    entrants: dict[str, Entrant] = field(default_factory=dict)
    out: dict[str, dict[str, str]] = field(default_factory=dict)  # Who cannot take part, and why.


class Benchmark:
    def __init__(self, args: argparse.Namespace, pool: ThreadPoolExecutor) -> None:
        self.args, self.pool, self.start = args, pool, time.monotonic()
        self.machine = machine.set_up(args.provider, offline=bool(args.packs))
        quick = args.quick or self.machine.software
        self.rows = QUICK_ROWS if quick else ROWS
        self.rounds = args.rounds or (2 if quick else 6)
        self.serial = args.serial or self.machine.hardware["cores"] < 8
        self.stock = pool.submit(machine.stock_variables, self.machine, bool(args.packs))
        self.folders = {
            name: pool.submit(models.folder_of, name, quick, args.packs) for name in args.names
        }
        self.report: dict[str, Any] = {"machine": self.machine.describe(), "rounds": self.rounds}
        self.report |= {"hardware": self.machine.hardware, "versions": [], "conformance": None}
        self.report |= {"rows": [], "tuning": {}, "failures": []}
        self.say(self.report["machine"])

    def say(self, text: str) -> None:
        say(f"[{time.monotonic() - self.start:4.0f} s] {text}")

    def save(self) -> None:
        (self.args.output / "gpu.json").write_text(json.dumps(self.report, indent=1))
        (self.args.output / "gpu.md").write_text(table.markdown(self.report))

    def conform(self) -> None:
        made = self.folders.get("embed") or self.pool.submit(
            models.folder_of, "embed", True, self.args.packs
        )
        minilm = None if made.exception() else made.result() / "model"
        log = self.args.output / "conformance.log"
        self.report["conformance"] = machine.conformance(self.machine.provider, minilm, log)
        self.say(f"conformance: {self.report['conformance']}")

    def jobs(self, name: str, folder: Path) -> dict[str, Job]:
        def job(module: str, **options: Any) -> Job:
            return Job(module, name, str(folder), self.machine.provider, options)

        def untuned(options: dict[str, Any]) -> Job:
            load = {"rewrites": self.machine.recipe(for_texts=name == "embed")} | options
            return job("on_ortune", runtime=self.machine.runtime["id"], load=load)

        args, plan = self.args, self.args.output / f"{name}-plan.json"
        plan.unlink(missing_ok=True)
        tuned = job(
            "on_ortune", runtime=self.machine.runtime["id"], budget=args.budget, plan=str(plan)
        )
        jobs = {
            "ortune": tuned
            if args.recipe is None or name not in (args.recipe or UNITS)
            else untuned({})
        }
        jobs |= {
            f"ortune, `{json.dumps(each)}`": untuned(each)
            for on, each in args.variant
            if on == name
        }
        jobs[table.STOCK] = job("on_stock", ort_name=self.machine.ort_name)
        if name == "embed":
            jobs[table.POOLED] = job("on_stock", ort_name=self.machine.ort_name, pooled=True)
        jobs[table.TORCH] = job("on_torch")
        skipped = [PEERS.get(each) for each in args.skip]
        return {who: each for who, each in jobs.items() if who not in skipped}

    def entrant(self, job: Job, log: str, stock: bool) -> Entrant:
        path = self.args.output / f"{job.workload}-{log}.log"
        path.unlink(missing_ok=True)
        return Entrant(job, self.stock.result() if stock else {}, path, self.args.patience)

    def enter(self, workload: Workload, who: str, job: Job, number: int) -> None:
        try:
            entrant = self.entrant(job, f"{number}-{job.module}", job.module == "on_stock")
            if who != table.TORCH or not self.machine.software:
                entrant.start()
        except Exception as error:
            workload.out[who] = {"failure": str(error)}
            self.say(f"{workload.name}: {who} failed: {error}")
            return
        if entrant.version:
            workload.entrants[who] = entrant
            self.say(f"{workload.name}: {who} is loaded")
        else:
            workload.out[who] = {"absent": "it cannot use this device"}
            entrant.stop()

    def prepare(self, name: str) -> Workload:
        """Nothing is timed meanwhile, so all of it can happen at once."""
        folder = self.folders[name].result()
        workload = Workload(name, models.read_json(folder / "about.json"))
        jobs = self.jobs(name, folder)
        loading = [
            self.pool.submit(self.enter, workload, who, job, number)
            for number, (who, job) in enumerate(jobs.items())
        ]
        options = {"ort_name": "CPUExecutionProvider", "reference": True}
        reference = self.entrant(Job("on_stock", name, str(folder), "cpu", options), "fp32", False)
        try:
            for row in (row for row in self.rows if row.workload == name):
                workload.references[row] = reference_answers(reference, row, self.rounds)
        finally:
            reference.stop()
            wait(loading)
        workload.entrants = {
            who: workload.entrants[who] for who in jobs if who in workload.entrants
        }
        return workload

    def race(self, workload: Workload) -> None:
        name, about, entrants = workload.name, workload.about, workload.entrants
        if "ortune" in entrants and "budget" in entrants["ortune"].job.options:
            self.say(f"{name}: tuning")
            try:
                self.report["tuning"][name] = entrants["ortune"].ask("tune", *workload.references)
            except Failure as failure:
                self.say(f"{name}: tuning failed: {failure}")
                workload.out["ortune"] = {"failure": str(failure)}
                del entrants["ortune"]
        versions = {*self.report["versions"], *(each.version for each in entrants.values())}
        self.report["versions"] = sorted(
            each for each in versions if not any(other.startswith(f"{each} ") for other in versions)
        )
        for row, reference in workload.references.items():
            self.say(f"{about['name']}, {row.title}")
            race = Race(row, about["seeded"], reference)
            race.run(entrants, self.rounds)
            found = {"model": about["name"], "seeded": about["seeded"], "unit": UNITS[name]}
            self.report["rows"].append(vars(row) | found | {"results": race.results | workload.out})
            self.save()
            say(table.lines_of(self.report["rows"][-1]))

    def run(self) -> None:
        ahead: dict[str, Future[Workload]] = {}
        if not self.serial:
            ahead = {name: self.pool.submit(self.prepare, name) for name in self.args.names}
        if "conformance" not in self.args.skip:
            self.conform()
        untimed: list[Future[Any]] = [self.stock, *self.folders.values(), *ahead.values()]
        wait(untimed)
        self.save()
        for name in self.args.names:
            try:
                workload = ahead[name].result() if ahead else self.prepare(name)
                self.race(workload)
                for entrant in workload.entrants.values():
                    entrant.stop()
            except (Exception, SystemExit) as error:
                self.say(f"{name} failed: {error!r}")
                self.report["failures"].append(f"{name} could not be raced: {error}")
        self.save()
        self.say(f"the results are in {self.args.output}")


def main() -> int:
    args = parse()
    set_variables(args)
    if args.pack:
        for name in (name for name in args.names if name != "chess"):
            archive = models.pack(name, args.quick, args.pack)
            print(f"{archive}: {archive.stat().st_size / 1e6:.1f} MB")
        return 0
    args.output = args.output.resolve()
    args.output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(64) as pool:
        benchmark = Benchmark(args, pool)
        benchmark.run()
    print(table.markdown(benchmark.report), flush=True)
    return 0 if all(met for met, _ in table.claims(benchmark.report)) else 3


if __name__ == "__main__":
    sys.exit(main())
