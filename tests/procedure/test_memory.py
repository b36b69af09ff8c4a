"""A plan that would not fit into memory is refused before any of it is built."""

import numpy as np
import psutil
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedKFold

import dnest
from dnest.data import memory

X, Y = np.zeros((200, 1)), np.zeros(200)
GRID = {"alpha": np.arange(1.0, 11)}


@pytest.fixture(autouse=True)
def nothing_is_drawn(monkeypatch):
    monkeypatch.setattr("dnest.procedure.preparing.Drawer", None)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs resource limits")
@pytest.mark.parametrize("options", [{"repeats": 6000}, {"outer": RepeatedKFold(n_repeats=6000)}])
def test_the_address_space_is_a_limit(options):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 500_000_000, before[1]))
    try:
        with pytest.raises(dnest.InputError, match=r"about 7.81 GB.*ulimit -v leaves 0.00 GB"):
            dnest.NestedCV(Ridge(), GRID, **options).plan(X, Y)
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.parametrize(
    ("entry", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_parent_control_group_is_a_limit(entry, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 100_000_000}\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text(f"3:cpu:/other\n{entry}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    with pytest.raises(dnest.InputError, match=r"job or container leaves 0.(09|10) GB"):
        dnest.NestedCV(Ridge(), GRID, repeats=300).plan(X, Y)
