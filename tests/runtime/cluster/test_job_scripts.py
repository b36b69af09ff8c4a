"""The job scripts and settings of every queue system. Nothing is submitted or started."""

import importlib
import shlex
import signal

import dask.config
import pytest
import yaml
from places import ROOT

import dnest
from dnest.runtime.cluster.settings import QUEUES, job_options, walltime_seconds

DEPLOY = ROOT / "deploy"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # jobs make their log folders


@pytest.fixture(autouse=True, scope="module")
def ctrl_c_as_it_was():
    handler = signal.getsignal(signal.SIGINT)
    importlib.import_module("dask_jobqueue")  # which replaces it, and brings its configuration
    signal.signal(signal.SIGINT, handler)


def script(kind, host=None, **given):
    options = job_options(kind, host, given)
    del options["scheduler_options"], options["security"], options["shared_temp_directory"]
    job = getattr(importlib.import_module("dask_jobqueue"), QUEUES[kind]).job_cls
    return job("tls://127.0.0.1:1", name="w", **options).job_script()


@pytest.mark.filterwarnings("ignore:OAR Job memory")
@pytest.mark.parametrize("kind", QUEUES)
def test_defaults(kind):
    options = job_options(kind, None, {})
    assert options["security"] is True
    assert options["scheduler_options"] == {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    text = script(kind, cores=4, **{"use_stdin": True} if kind == "lsf" else {})
    for wanted in (
        "--nthreads 1",
        "--nworkers 4",
        "--dashboard-address 127.0.0.1:0",
        "OMP_NUM_THREADS=1",
        "HTTP__ROUTES",
    ):
        assert wanted in text
    assert ("--lifetime 1740s" in text) == (kind != "htcondor")


@pytest.mark.parametrize(
    ("kind", "directive"),
    [
        ("slurm", "#SBATCH -t 02:00:00"),
        ("pbs", "#PBS -l select=1:ncpus=1:mem=4GB"),
        ("sge", "#$ -l h_rt=02:00:00"),
        ("lsf", "#BSUB -W 02:00"),
    ],
)
def test_the_configurations_in_deploy(kind, directive):
    config = yaml.safe_load((DEPLOY / f"{kind}.yaml").read_text())["jobqueue"][kind]
    with dask.config.set({f"jobqueue.{kind}.{key}": value for key, value in config.items()}):
        text = script(kind)
    assert set(config) <= set(dask.config.get(f"jobqueue.{kind}"))
    assert directive in text and "--lifetime 7056s" in text and "dnest-logs" in text


def configured(kind, **settings):
    return dask.config.set({f"jobqueue.{kind}.{key}": value for key, value in settings.items()})


@pytest.mark.filterwarnings("ignore:OAR Job memory")
@pytest.mark.parametrize(
    ("kind", "config", "wanted"),
    [
        ("slurm", {}, ["--cpus-per-task=4", "--mem=30G"]),
        ("slurm", {"job_cpu": 1, "job_mem": "4G"}, ["--cpus-per-task=4", "--mem=32G"]),
        ("slurm", {"job_extra_directives": ["--mem-per-cpu=1G"]}, ["--mem-per-cpu=8G"]),
        ("pbs", {}, ["-l select=1:ncpus=4:mem=32GB\n"]),
        ("pbs", {"resource_spec": "select=1:ncpus=1:mem=4GB:a=b"}, ["ncpus=4:mem=32GB:a=b\n"]),
        ("pbs", {"resource_spec": "nodes=1"}, ["-l nodes=1:ppn=4,mem=32GB\n"]),
        ("moab", {"resource_spec": "nodes=1:ppn=1,pmem=4gb"}, ["-l nodes=1:ppn=4,pmem=8GB\n"]),
        ("sge", {}, ["-l mem_free=8G\n", "-pe smp 4"]),
        (
            "sge",
            {"resource_spec": "h_vmem=4G", "job_extra_directives": ["-pe omp 8"]},
            ["-l h_vmem=8G\n", "-pe omp 4"],
        ),
        ("lsf", {"ncpus": 1, "mem": 10**9, "lsf_units": "mb"}, ["-n 4", "-M 32000\n"]),
        ("htcondor", {}, ["Cores = 4", "Memory = 32000000000"]),
        ("oar", {"resource_spec": "/nodes=1/core=1"}, ["-l /nodes=1/core=4,"]),
        ("oar", {"resource_spec": "/nodes=1"}, ["-l /nodes=1/core=4,"]),
    ],
)
def test_keywords_reach_the_queue_whatever_is_configured(kind, config, wanted):
    with configured(kind, **config):
        text = script(kind, cores=4, memory="32GB")
    assert [one for one in [*wanted, "--memory-limit 7.45GiB"] if one not in text] == []
    assert not ("--mem=" in text and "--mem-per-cpu" in text)


def test_dask_is_told_what_a_resource_spec_asks_for():
    with configured("pbs", cores=1, memory="4GB"):
        text = script("pbs", resource_spec="select=1:ncpus=8:mem=64GB")
    assert "ncpus=8:mem=64GB\n" in text and "--memory-limit 8.00GiB --nworkers 8" in text
    roomy = script("pbs", cores=2, memory="8GB", resource_spec="select=1:ncpus=2:mem=10GB")
    assert "ncpus=2:mem=10GB\n" in roomy and "--memory-limit 3.73GiB" in roomy


@pytest.mark.parametrize("kind", ["slurm", "lsf", "oar", "pbs", "moab", "sge"])
def test_an_unquoted_walltime_is_twelve_hours_or_refused(kind):
    with configured(kind, **yaml.safe_load("walltime: 12:00:00")):
        if kind in ("pbs", "moab", "sge"):
            assert "=12:00:00\n" in script(kind)
        else:
            with pytest.raises(dnest.InputError, match="in quotes"):
                script(kind)
    assert "-t 120\n" in script("slurm", walltime=120)


def test_the_users_own_arguments_stay():
    text = script(
        "slurm", worker_extra_args=["--lifetime=1h"], job_script_prologue=["module load x"]
    )
    assert (
        text.count("--lifetime=1h") == 1 and "--lifetime " not in text and "module load x" in text
    )


@pytest.mark.parametrize(
    ("kind", "walltime", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "1-2", 93_600),
        ("slurm", "1-02:00:01", 93_601),
        ("pbs", "90", 90),
        ("sge", "48:00:00", 172_800),
        ("lsf", "10:30", 37_800),
        ("lsf", "90", 5400),
        ("oar", "2", 7200),
    ],
)
def test_walltimes(kind, walltime, seconds):
    assert walltime_seconds(kind, walltime) == seconds


@pytest.mark.parametrize("name", ["job_name", "queue", "account", "log_directory"])
@pytest.mark.parametrize("text", ["a\ntouch x", "a b", "$(touch x)"])
def test_text_that_a_job_script_would_act_on_is_refused(name, text):
    with pytest.raises(dnest.InputError, match=name):
        job_options("slurm", None, {name: text})


def test_paths_stay_one_word():
    command = script(
        "slurm", python="/my python/bin", local_directory="$TMPDIR/a b;c"
    ).splitlines()[-1]
    assert {"/my python/bin", "$TMPDIR/a b;c"} <= set(shlex.split(command))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("slrum", {}, "Did you mean 'slurm'"),
        ("slurm", {"jobs": 0}, "jobs must be"),
        ("slurm", {"walltime": "2h"}, "walltime must be"),
        ("slurm", {"memory": 8}, "memory must be"),
        ("slurm", {"cores": 0}, "cores must be"),
        ("slurm", {"partition": "x"}, "partition"),
    ],
)
def test_bad_options_are_refused(kind, options, message, tmp_path):
    launch = dnest.cluster(kind, host="127.0.0.1", shared_temp_directory=str(tmp_path), **options)
    with pytest.raises(dnest.InputError, match=message), launch:
        pass
