"""A small table, and the command run in this process."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from dnest.cli import main

QUICK = ("--outer", 2, "--inner", 2, "--scheduler", "sync")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def refusal(self):
        assert (self.status, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        assert "DNEST_TRACEBACK" not in self.err
        return self.err.partition("dnest: error: ")[2].strip()


def command_in(folder, capfd, monkeypatch):
    monkeypatch.chdir(folder)

    def command(*words):
        capfd.readouterr()
        return Outcome(main([str(word) for word in words]), *capfd.readouterr())

    return command


def visits(n=80):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n),
            "dose": rng.normal(size=n).round(3),
            "Blood type": rng.choice(["A", "B", "Other"], n),
        }
    )
    signal = table.dose + (table["Blood type"] == "A") + table.age / 50
    return table.assign(outcome=(signal + rng.normal(size=n)).round(3))


def saved(table, name="visits.csv"):
    table.to_csv(name, index=False)
    return name
