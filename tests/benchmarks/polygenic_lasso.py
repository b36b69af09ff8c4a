"""The command `dnest run --model lasso` on a simulated cohort, in 5 x 5 folds.

    python tests/benchmarks/polygenic_lasso.py FOLDER --people 3000 --markers 30000
    python tests/benchmarks/polygenic_lasso.py FOLDER --people 50000 --markers 500000 --kill 120

The first compares CPU seconds and R² with bigstatsr's big_spLinReg in the same outer folds, which
needs R with bigsnpr (conda-forge's r-bigsnpr). That averages five inner models, and neither refits
nor fits a final model; dnest does both. With --alone, only dnest runs. With --kill, it runs alone,
is killed after so many seconds, and resumes. Memory is that of all its processes, without the
mapped files.

The cohort is written into FOLDER unless it is there. Cases and controls are compared by AUC.
"""

import subprocess
from pathlib import Path

import numpy as np
from polygenic_runs import COVARIATES, METRICS, cpu_of_children, measure_dnest, options


def main():
    parser = options(__doc__)
    parser.add_argument("--model", choices=["lasso", "elastic_net", "ridge"], default="lasso")
    parser.add_argument("--rscript", default="Rscript")
    given = parser.parse_args()
    people, work, own = measure_dnest(given.model, given)
    if given.alone or given.kill:
        return
    people[[given.target, "fold", *COVARIATES]].to_csv(work / "people.csv", index=False)
    script, before = Path(__file__).with_name("bigstatsr.R"), cpu_of_children()
    command = [given.rscript, script, given.folder / "cohort.bed", work]
    fitting = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    cpu, (name, metric) = cpu_of_children() - before, METRICS[given.target]
    score = metric(people[given.target], np.loadtxt(work / "predictions.txt"))
    print(f"bigstatsr: {cpu:.1f} CPU s, {name} {score:.4f}; {cpu / own:.1f}x")
    print(f"its fits and predictions alone: {fitting:.1f} CPU s; {fitting / own:.1f}x")


if __name__ == "__main__":
    main()
