"""What the polygenic benchmarks share: their options, the cohort, and the timed command."""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from measure import family
from sklearn.metrics import r2_score, roc_auc_score

import dnest

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from cohorts import simulate

COVARIATES = ["age", "sex", "PC1", "PC2"]
METRICS = {"trait": ("R2", r2_score), "status": ("AUC", roc_auc_score)}
TASKS = {"trait": "regression", "status": "classification"}


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=3000)
    parser.add_argument("--markers", type=int, default=30000)
    parser.add_argument("--causal", type=int, default=100)
    parser.add_argument("--target", choices=["trait", "status"], default="trait")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--kill", type=float, metavar="SECONDS")
    return parser


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_dnest(model, folder, out, target, jobs, limit=float("inf")):
    """Prints what it took, and returns the CPU seconds."""
    command = [sys.executable, "-m", "dnest", "run", *sorted(folder.glob("*.bed"))]
    command += ["--phenotypes", folder / "pheno.txt", folder / "covar.txt", "--target", target]
    command += ["--drop", "status" if target == "trait" else "trait", "--covariates", *COVARIATES]
    command += ["--model", model, "--jobs", str(jobs), "--out", out]
    before, start, peak, seen = cpu_of_children(), time.perf_counter(), 0, {}
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while child.poll() is None:
        own, is_late = 0, time.perf_counter() - start > limit
        for process in family(child.pid):
            with suppress(psutil.Error):
                info, seen[process.pid] = process.memory_info(), sum(process.cpu_times()[:2])
                own += info.rss - info.shared
                if is_late:
                    process.kill()
        peak = max(peak, own)
        time.sleep(0.1)
    wall = time.perf_counter() - start
    if child.returncode and wall < limit:
        sys.exit("dnest failed")
    # The system's count misses workers that nobody waited for, and the samples their last moments.
    cpu = max(cpu_of_children() - before, sum(seen.values()))
    end = "killed" if child.returncode else "finished"
    print(f"dnest {end}: {cpu:.1f} CPU s, {wall:.1f} s, peak {peak / 1e9:.2f} GB", flush=True)
    return cpu


def measure_dnest(model, given):
    """The people's table with their outer folds, a folder to work in, and the CPU seconds."""
    folder, target = given.folder, given.target
    if not (folder / "king.kin0").exists():
        sizes = {"chromosomes": 22, "n_causal": given.causal, "one_file": True}
        simulate(folder, given.people, given.markers, relatives=0, **sizes)
    people = pd.read_csv(folder / "pheno.txt", sep="\t")
    people[COVARIATES] = pd.read_csv(folder / "covar.txt", sep="\t")[COVARIATES]
    y, work = people[target].to_numpy(), folder / model
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()

    # Numba compiles on the first run after an installation, which is not what is measured.
    tiny = simulate(work / "tiny")
    X, values = dnest.Genotypes(tiny.beds), tiny.people[target]
    dnest.NestedCV(*dnest.preset(model, X, TASKS[target]), outer=2, inner=2).run(X, values)

    if given.kill:
        run_dnest(model, folder, work / "run", target, given.jobs, given.kill)
    cpu = run_dnest(model, folder, work / "run", target, given.jobs)
    name, metric = METRICS[target]
    table = dnest.load(work / "run").predictions.sort_values("row")
    predictions = table["y_pred"] if target == "trait" else table["proba_2"]
    print(f"dnest {name}: {metric(y, predictions):.4f}", flush=True)
    return people.assign(fold=table["fold"].to_numpy()), work, cpu
