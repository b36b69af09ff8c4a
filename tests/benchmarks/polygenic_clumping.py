"""The command `dnest run --model clumping` on a simulated cohort, in 5 x 5 folds.

    python tests/benchmarks/polygenic_clumping.py FOLDER --people 3000 --markers 30000
    python tests/benchmarks/polygenic_clumping.py FOLDER --people 50000 --markers 500000 --kill 120

The first compares CPU seconds and R² with a loop round plink2 and plink1.9 in the same folds. The
loop tries one clumping with ten thresholds and fits no final model; dnest tries its whole grid and
does. With --alone, only dnest runs. With --kill, it runs alone, is killed after so many seconds,
and resumes. Memory is that of all its processes, without the mapped files.

The cohort is written into FOLDER unless it is there. Cases and controls are compared by AUC.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measure import family
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

import dnest

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from cohorts import simulate

COVARIATES = ["age", "sex", "PC1", "PC2"]
THRESHOLDS = [5e-8, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.1, 0.2, 0.5]


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_dnest(folder, out, target, jobs, limit=float("inf")):
    """Prints what it took, and returns the CPU seconds."""
    command = [sys.executable, "-m", "dnest", "run", *sorted(folder.glob("*.bed"))]
    command += ["--phenotypes", folder / "pheno.txt", folder / "covar.txt", "--target", target]
    command += ["--drop", "status" if target == "trait" else "trait", "--covariates", *COVARIATES]
    command += ["--model", "clumping", "--jobs", str(jobs), "--out", out]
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


def plink_scores(folder, work, people, target, train):
    """Everyone's score under each threshold, from the GWAS and clumps of these rows."""

    def call(program, *arguments):
        given = ["--bfile", folder / "cohort", "--threads", 1, "--memory", 2000, *arguments]
        command = [program, *map(str, given), "--out", work / "x"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    for old in work.glob("x.*"):
        old.unlink()
    people.iloc[train][["FID", "IID"]].to_csv(work / "keep", sep="\t", index=False, header=False)
    call(
        "plink2",
        *("--keep", work / "keep", "--maf", 0.01, "--geno", 0.1, "--freq"),
        *("--pheno", folder / "pheno.txt", "--pheno-name", target, "--covar", folder / "covar.txt"),
        *("--covar-variance-standardize", "--glm", "hide-covar", "cols=beta,p"),
    )
    (gwas,) = work.glob("x.*.glm.*")
    call(
        "plink1.9",
        *("--keep", work / "keep", "--allow-no-sex", "--clump", gwas, "--clump-snp-field", "#ID"),
        *("--clump-p1", 0.5, "--clump-p2", 0.5, "--clump-r2", 0.1, "--clump-kb", 250),
    )
    leads = pd.read_csv(work / "x.clumped", sep=r"\s+", usecols=["SNP"])["SNP"]
    tests = pd.read_csv(gwas, sep="\t", index_col="#ID").loc[leads]
    weights = {f"p{i}": tests["BETA"] * (tests["P"] <= p) for i, p in enumerate(THRESHOLDS)}
    tests[["A1"]].assign(**weights).to_csv(work / "weights", sep="\t")
    call(
        "plink2",
        *("--read-freq", work / "x.afreq", "--score", work / "weights", "header-read", "center"),
        *("cols=scoresums", "--score-col-nums", f"3-{2 + len(THRESHOLDS)}"),
    )
    return pd.read_csv(work / "x.sscore", sep="\t").iloc[:, -len(THRESHOLDS) :].to_numpy()


def plink_loop(folder, work, people, target, design):
    """The threshold and the score's slope come from the inner folds' held-out scores."""
    y, covariates = people[target].to_numpy(float), people[COVARIATES].to_numpy()
    predictions = np.empty(len(y))
    for branch in design.branches:
        train, test = branch.train.positions, branch.test.positions
        held_out = np.empty((len(y), len(THRESHOLDS)))
        for split in branch.inner:
            scores = plink_scores(folder, work, people, target, split.train.positions)
            held_out[split.test.positions] = scores[split.test.positions]
        tables = [np.column_stack([covariates, score])[train] for score in held_out.T]
        models = [LinearRegression().fit(table, y[train]) for table in tables]
        best = np.argmax([m.score(t, y[train]) for m, t in zip(models, tables, strict=True)])
        score = plink_scores(folder, work, people, target, train)[:, best]
        predictions[test] = models[best].predict(np.column_stack([covariates, score])[test])
    return predictions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=3000)
    parser.add_argument("--markers", type=int, default=30000)
    parser.add_argument("--causal", type=int, default=100)
    parser.add_argument("--target", choices=["trait", "status"], default="trait")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--kill", type=float, metavar="SECONDS")
    given = parser.parse_args()
    folder, target = given.folder, given.target
    if not (folder / "king.kin0").exists():
        sizes = {"chromosomes": 22, "n_causal": given.causal, "one_file": True}
        simulate(folder, given.people, given.markers, relatives=0, **sizes)
    people = pd.read_csv(folder / "pheno.txt", sep="\t")
    people[COVARIATES] = pd.read_csv(folder / "covar.txt", sep="\t")[COVARIATES]
    y, work = people[target].to_numpy(), folder / "clumping"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()

    # Numba compiles on the first run after an installation, which is not what is measured.
    tiny = dnest.Genotypes(simulate(work / "tiny", len(y[:200])).beds)
    task = "regression" if target == "trait" else "classification"
    dnest.Clumping(0.5, task=task).fit(tiny, y[:200]).predict(tiny)

    if given.kill:
        run_dnest(folder, work / "run", target, given.jobs, given.kill)
    own = run_dnest(folder, work / "run", target, given.jobs)
    name, metric = ("R2", r2_score) if target == "trait" else ("AUC", roc_auc_score)
    table = dnest.load(work / "run").predictions.sort_values("row")
    predictions = table["y_pred"] if target == "trait" else table["proba_2"]
    print(f"dnest {name}: {metric(y, predictions):.4f}", flush=True)
    if given.alone or given.kill:
        return
    if target == "status":
        cv = dnest.NestedCV(*dnest.preset("logistic", people[COVARIATES], task))
    else:
        cv = dnest.NestedCV(Ridge(), {"alpha": [1, 2]})
    design = cv.plan(people[COVARIATES], y)._study.design
    for k, branch in enumerate(design.branches):
        assert (table["fold"].to_numpy()[branch.test.positions] == k).all()
    before = cpu_of_children() + time.process_time()
    with threadpool_limits(1):
        predictions = plink_loop(folder, work, people, target, design)
    cpu = cpu_of_children() + time.process_time() - before
    print(f"PLINK loop: {cpu:.1f} CPU s, {name} {metric(y, predictions):.4f}; {cpu / own:.1f}x")


if __name__ == "__main__":
    main()
