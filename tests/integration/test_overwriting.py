"""No command or method replaces a file that dnest did not write."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.image
import pytest
from cli_cases import QUICK, command_in, saved, visits
from outcomes import small
from places import SAVED_RUNS
from sklearn.linear_model import Ridge
from studies_to_resume import X, fits, logged, y

import dnest
from dnest.results import saving

RUN = ("run", "visits.csv", "--target", "outcome", *QUICK, "--out", "out")


@pytest.fixture(scope="module")
def result():
    return small(Ridge()).run(X, y, scheduler="sync")


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)
    saved(visits())
    return command


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["features.parquet", "run.json", "final_model.pkl"])
@pytest.mark.parametrize("state", ["alone", "in a run", "link"])
def test_save_and_store_leave_a_file_of_the_user(state, name, overwrite, result, tmp_path):
    folder, log = tmp_path / "folder", tmp_path / "log"
    result.save(folder) if state == "in a run" else folder.mkdir()
    if state == "link":
        (folder / name).symlink_to(tmp_path / "nowhere")
    else:
        (folder / name).write_text('{"format": 1, "files": {}}')
    before = snapshot(tmp_path)
    with pytest.raises(dnest.StoreError, match="not overwritten"):
        result.save(folder, overwrite=overwrite)
    with pytest.raises(dnest.StoreError, match="not overwritten"):
        logged(log).run(X, y, store=folder)
    assert snapshot(tmp_path) == before


def test_a_store_whose_result_was_edited_is_refused_before_any_fit(tmp_path):
    log, store = tmp_path / "log", tmp_path / "store"
    logged(log).run(X, y, store=store, scheduler="sync")
    done, manifest = fits(log), store / "run.json"
    next(store.glob("work/journal-*")).unlink()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"remark": "mine"}))
    with pytest.raises(dnest.StoreError, match=r"run\.json exists"):
        logged(log).run(X, y, store=store, scheduler="sync")
    assert fits(log) == done
    manifest.unlink()
    (store / "work" / "claim-form.json").write_text("mine")
    logged(log).run(X, y, store=store, scheduler="sync")
    assert (store / "work" / "claim-form.json").exists()


def test_a_save_that_was_cut_off_and_an_early_run_can_be_replaced(result, tmp_path, monkeypatch):
    folder = shutil.copytree(SAVED_RUNS / "format-1", tmp_path / "run")
    write = saving.write_atomically

    def cut_off(path, content, **how):
        if path.name == "run.json":
            raise KeyboardInterrupt
        write(path, content, **how)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(saving, "write_atomically", cut_off)
        small(Ridge(5), final=False).run(X, y, scheduler="sync").save(folder, overwrite=True)
    result.save(folder, overwrite=True)
    assert dnest.load(folder).estimate == result.estimate
    assert sorted(path.name for path in folder.iterdir()) == sorted(saving.FILES)


@pytest.mark.parametrize("ending", ["html", "svg", "png", "pdf", "dot"])
def test_a_drawing_replaces_only_an_unchanged_drawing(ending, tmp_path):
    plan, path = small(Ridge(), final=False).plan(X, y), tmp_path / f"graph.{ending}"
    first = plan.visualize(path).read_bytes()
    assert plan.visualize(path, optimized=True).read_bytes() != first
    {"svg": ElementTree.parse, "png": matplotlib.image.imread}.get(ending, str)(path)
    (link := tmp_path / f"link.{ending}").symlink_to(path)
    with pytest.raises(dnest.StoreError, match="is a link"):
        plan.visualize(link)
    for content in (b"mine", first + b"a remark"):
        path.write_bytes(content)
        with pytest.raises(dnest.StoreError, match="not overwritten"):
            plan.visualize(path)
        assert path.read_bytes() == content


@pytest.mark.parametrize("name", ["features.parquet", "dnest-command.json", "work"])
def test_a_refused_out_folder_gets_no_files(name, command):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    assert "not overwritten" in command(*RUN).refusal
    assert snapshot("out") == {Path("out", name): b"mine"}


def test_the_commands_on_a_run(command, result, monkeypatch):
    monkeypatch.setattr("dnest.views.report.figures.figures", lambda result: {})
    assert command(*RUN).status == 0
    predict = ("predict", "out", "visits.csv", "-o")
    assert command(*predict, "p.csv").status == command(*predict, "p.csv").status == 0
    Path("mine.html").write_text("mine")
    with Path("out/report.html").open("a") as page:
        page.write("a remark")
    before = snapshot(".")
    for words in [
        (*predict, "visits.csv"),
        ("graph", *RUN[1:], "-o", "mine.html"),
        ("report", "out", "-o", "mine.html"),
        ("report", "out", "-o", "out/report.html"),
        ("init", "out/study.yaml", "-o", "out/study.yaml"),
    ]:
        assert "not overwritten" in command(*words).refusal
    assert snapshot(".") == before

    saved(visits()[["outcome", "Blood type"]][::-1], "reversed.csv")
    by = ("rescore", "out", "--by", "Blood type", "--data")
    assert "order of the rows" in command(*by, "reversed.csv").refusal
    assert command(*by, saved(visits()[["outcome", "Blood type"]], "few.csv")).status == 0

    monkeypatch.setattr("pandas.__version__", "99.0")
    flags = shlex.split(command(*RUN).refusal.partition("resume with ")[2])
    assert flags == ["--accept-change", "pandas"]
    assert list(command(*RUN, *flags, "--json").json["accepted_changes"]) == ["pandas"]

    result.save("out", overwrite=True)
    assert command("show", "out", "--json").json["features"] is None
