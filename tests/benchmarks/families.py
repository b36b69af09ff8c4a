"""dnest beside general tools and beside specialists, as Markdown: `python families.py [STUDY ...]`.

Each row is printed as it finishes. The exit code is 1 if a peer failed or reached another result.
"""

import argparse
import compileall
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from measure import watch
from penalized_studies import PENALIZED
from studies import STUDIES

import dnest

HERE = Path(__file__).parent
KINDS = ("general", "specialist")
TARGETS = [*PENALIZED, "unknown_estimator", "unknown_estimator_aligned"]
PATIENCE = 6  # seconds, for a general tool on a penalized study, which may need hours
AGREEMENT = 0.01  # between the scores of the same winner
faults = []


def run(name, contender, limit=math.inf):
    """The peers that apply, and the outcome, or None if the contender was stopped or failed."""
    command = [sys.executable, HERE / "contenders.py", name, contender]
    # R would otherwise run a threaded BLAS in each of its forks.
    env = os.environ | ({"OMP_NUM_THREADS": "1"} if contender == "glmnet" else {})
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=env) as child:
            peers = json.loads(child.stdout.readline() or "{}")
            peak = watch(child, limit)
            line = child.stdout.readline()
        errors.seek(0)
        said = errors.read()
    if peak is not None and child.returncode:
        faults.append(f"{name}: {contender} failed")  # to say nothing would flatter dnest
        print(f"{faults[-1]}:\n{said[-1500:]}", file=sys.stderr)
        return peers, None
    outcome = json.loads(line) | {"name": contender, "peak": peak or 0} if line else None
    shown = f"{outcome['seconds']:.2f} s" if outcome else f"stopped after {limit:.1f} s"
    print(f"{name}: {contender}: {shown}", file=sys.stderr)
    return peers, outcome and outcome | {"compiled": "is compiling" in said}


@cache
def finishers(name, peers, limit):
    """The peers that were not stopped, the fastest first. A command shares those of its preset."""
    done = []
    for peer in peers:
        best = min((outcome["seconds"] for outcome in done), default=limit)
        if peer.endswith("one process") and done and best > 6:
            continue  # it can only win by the time that it takes to start processes
        # The fastest so far sets the limit, except for dask-ml, which has a target of its own.
        _, outcome = run(name, peer, limit if peer == "dask-ml" else best + 0.5)
        done += [outcome] * bool(outcome)
    return sorted(done, key=lambda outcome: outcome["seconds"])


def agreement(name, ours, peer):
    """A peer's looser tolerance can move a winner along a flat curve, but not its score."""
    same = np.equal(ours["winners"], peer["winners"])
    ratios = np.divide(ours["scores"], peer["scores"])
    difference = abs(sum(ours["scores"]) / sum(peer["scores"]) - 1)
    if STUDIES[name][0] == "l1_logistic" and peer["kind"] == "specialist":
        agrees = True  # liblinear penalizes the intercept; l1_free_intercept is the check
    elif peer["name"] == "RidgeCV":  # which chooses by leave-one-out
        agrees = difference <= 2 * AGREEMENT
    else:
        agrees = same.sum() >= 3 and (abs(ratios[same] - 1) <= AGREEMENT).all()
    if not agrees:
        faults.append(f"{name}: {peer['name']} disagrees: {peer} beside {ours}")
    return f"{same.sum()}/5, {difference:.0e}"


def row(name, arguments, gains):
    peers, ours = run(name, "dnest")
    if ours and ours["compiled"]:  # which happens once for an installation
        peers, ours = run(name, "dnest")
    if not ours:
        return f"| {name} | failed |"
    cells = [name, f"{ours['seconds']:.2f}", f"{ours['peak'] / 1e6:.0f}"]
    for kind in KINDS:
        names, limit = [] if arguments.alone else peers[kind], math.inf
        if kind == "general" and name in PENALIZED and not arguments.patient:
            names, limit = names[:1] * ("small" in name), PATIENCE
        done = finishers(name.removesuffix("_command"), tuple(names), limit)
        if not done:
            stopped = names and limit < math.inf and not any(names[0] in f for f in faults)
            bound = f"over {limit / ours['seconds']:.1f}"
            cells += [f"{names[0]}, over {limit}", bound, ""] if stopped else [""] * 3
            continue
        gain = done[0]["seconds"] / ours["seconds"]
        gains[kind][STUDIES[name][0]].append(gain)
        checked = [agreement(name, ours, peer | {"kind": kind}) for peer in done]
        times = "; ".join(f"{peer['name']} {peer['seconds']:.2f}" for peer in done)
        cells += [times, f"{gain:.2f}", checked[0]]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="names, or else parts of names; by default all")
    parser.add_argument("--targets", action="store_true", help="only penalized and unknown models")
    parser.add_argument("--alone", action="store_true", help="time dnest only")
    parser.add_argument("--patient", action="store_true", help="let general tools take hours")
    parser.add_argument("--out", default=os.devnull, help="a file to which each row is added")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(dnest.__file__).parent, quiet=1)

    def write(line):
        print(line, flush=True)
        with open(arguments.out, "a") as file:
            print(line, file=file)

    write(
        "| Study | dnest, s | Peak MB | General tools, s | Gain | Agreement "
        "| Specialists, s | Gain | Agreement |"
    )
    write("|---|--:|--:|---|--:|--:|---|--:|--:|")
    gains = {kind: defaultdict(list) for kind in KINDS}
    for name in TARGETS if arguments.targets else STUDIES:
        asked = (name == part if part in STUDIES else part in name for part in arguments.studies)
        if not arguments.studies or any(asked):
            write(row(name, arguments, gains))
    for kind in filter(gains.get, KINDS):
        means = {family: geometric_mean(values) for family, values in gains[kind].items()}
        write(f"\nOver {kind} tools: " + "; ".join(f"{k} {mean:.1f}" for k, mean in means.items()))
        write(f"Geometric mean over the families: {geometric_mean(means.values()):.1f}")
    for fault in faults:
        write(fault)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
