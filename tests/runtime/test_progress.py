"""A bar for a person who is watching, and silence otherwise."""

import os
import re
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from types import SimpleNamespace

import pytest
from outcomes import small
from sklearn.linear_model import Ridge

FINISHED = "28/28 fits"  # (3 outer folds and the final model) × (2 × 3 inner fits and a refit)


@pytest.fixture
def plan(regression):
    return small(Ridge(), {"alpha": [1, 2, 3]}, inner=2).plan(*regression)


def shown_in_a_terminal(run, redirect_output=redirect_stdout):
    termios = pytest.importorskip("termios")
    screen, device = os.openpty()
    termios.tcsetwinsize(device, (24, 100))
    with open(device, "w") as terminal, redirect_output(terminal), redirect_stderr(terminal):
        run()
        print("end", file=terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return shown.decode().removesuffix("end\r\n")


def test_a_terminal_shows_fits_done_and_time_left(plan):
    assert re.search(rf"100%.*{FINISHED}.* left", shown_in_a_terminal(plan.run))


def test_the_bar_can_be_turned_off(plan):
    assert shown_in_a_terminal(lambda: plan.run(progress=False)) == ""


def test_silent_when_only_the_output_is_piped(plan):
    assert shown_in_a_terminal(plan.run, lambda terminal: redirect_stdout(sys.stdout)) == ""


def test_silent_when_piped(plan, capfd):
    plan.run()
    assert capfd.readouterr() == ("", "")


def test_a_notebook_shows_the_bar(plan, capsys, monkeypatch):
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    plan.run()
    assert FINISHED in capsys.readouterr().err


@pytest.mark.parametrize("scheduler", ["sync", "threads", "client"])
@pytest.mark.parametrize("inner", [2, "aligned"])
def test_every_fit_is_counted_once(scheduler, inner, optimize, regression, capsys, request):
    scheduler = request.getfixturevalue("client") if scheduler == "client" else scheduler
    plan = small(Ridge(), {"alpha": [1, 2, 3]}, inner=inner).plan(*regression)
    plan.run(scheduler=scheduler, optimize=optimize, progress=True)
    fits = sum(n for kind, n in plan.counts.items() if kind.endswith("fit"))
    assert f"{fits}/{fits} fits" in capsys.readouterr().err
