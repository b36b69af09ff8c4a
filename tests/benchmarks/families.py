"""dnest beside its peers on every model family, as Markdown: `python families.py [STUDY ...]`."""

import argparse
import compileall
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from measure import watch
from studies import STUDIES

import dnest

HERE = Path(__file__).parent


def run(name, contender, limit=float("inf")):
    """The peers that apply, and the outcome, or None if the contender was stopped."""
    command = [sys.executable, HERE / "contenders.py", name, contender]
    # R would otherwise run a threaded BLAS in each of its forks.
    env = os.environ | ({"OMP_NUM_THREADS": "1"} if contender == "cv.glmnet" else {})
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as child:
        peers = json.loads(child.stdout.readline() or "[]")
        peak = watch(child, limit)
        line = child.stdout.readline()
    if peak is not None and child.returncode:
        # Leaving it out would flatter dnest.
        sys.exit(f"{name}: {contender} failed.")
    outcome = json.loads(line) | {"name": contender, "peak": peak} if line and peak else None
    shown = f"{outcome['seconds']:.2f} s" if outcome else "stopped, as slower"
    print(f"{name}: {contender}: {shown}", file=sys.stderr)
    return peers, outcome


def fastest_peer(name, peers):
    best = None
    for peer in peers:
        if peer.endswith("one process") and best and best["seconds"] > 6:
            continue  # it can only win by the time that it takes to start processes
        _, outcome = run(name, peer, best["seconds"] + 0.5 if best else float("inf"))
        if outcome and (not best or outcome["seconds"] < best["seconds"]):
            best = outcome
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="parts of names; by default all")
    parser.add_argument("--alone", action="store_true", help="time dnest only")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(dnest.__file__).parent, quiet=1)
    print(
        "| Study | dnest, s | Fastest peer | Its time, s | Gain "
        "| Peak MB, dnest / peer | Same winners | Estimates differ by |"
    )
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    gains = defaultdict(list)
    for name, (family, _) in STUDIES.items():
        if arguments.studies and not any(part in name for part in arguments.studies):
            continue
        peers, ours = run(name, "dnest")
        if arguments.alone or not ours:
            continue
        peer = fastest_peer(name, peers)
        gains[family].append(peer["seconds"] / ours["seconds"])
        same = sum(a == b for a, b in zip(ours["winners"], peer["winners"], strict=True))
        print(
            f"| {name} | {ours['seconds']:.2f} | {peer['name']} | {peer['seconds']:.2f} "
            f"| {gains[family][-1]:.1f} | {ours['peak'] / 1e6:.0f} / {peer['peak'] / 1e6:.0f} "
            f"| {same}/5 | {abs(ours['estimate'] / peer['estimate'] - 1):.0e} |",
            flush=True,
        )
    if gains:
        means = {family: geometric_mean(values) for family, values in gains.items()}
        print("\n" + "; ".join(f"{family} {mean:.1f}" for family, mean in means.items()))
        print(f"Geometric mean over the families: {geometric_mean(means.values()):.1f}")


if __name__ == "__main__":
    main()
