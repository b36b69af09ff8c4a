"""The data reaches each host once, outside the graph, privately, and is removed afterwards."""

import errno
import os
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import dask.config
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, Worker
from outcomes import assert_same
from scipy import sparse
from studies_to_resume import X, fits, logged, wait_until, y

import dnest
from dnest.data.dataset import Dataset
from dnest.data.features import features_of
from dnest.runtime.cluster import delivery
from dnest.runtime.cluster.delivery import folders, receiver, supply
from dnest.runtime.local.mapping import Image, map_image

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


class Site:
    """Workers in this process. A host is a scratch folder, and `shared` is the driver's place."""

    def __init__(self, root, client):
        self.root, self.client, self.workers = root, client, []
        self.kept, self.from_driver = Counter(), 0

    def join(self, *hosts):
        async def start(host):
            folder, address = str(self.root / host), self.client.scheduler.address
            return await Worker(address, nthreads=1, local_directory=folder, **LOOPBACK)

        self.workers += [self.client.sync(start, host) for host in hosts]
        return self.workers[-len(hosts) :]

    def close(self, *workers):
        for worker in workers:
            self.client.sync(worker.close, executor_wait=False)

    @contextmanager
    def delivering(self, X):
        work = SimpleNamespace(dataset=Dataset(X, None), features=features_of(X))
        with delivery.delivered(self.client, work, ()) as self.delivery:
            yield self.delivery.ticket

    def ask(self, workers):
        ticket, submit = self.delivery.ticket, self.client.submit
        return [
            submit(lambda: ticket.collect().X.sum(), workers=[one.address], pure=False)
            for one in workers
        ]

    def serve_until(self, condition):
        def is_over():
            time.sleep(0.03)
            self.delivery.serve(self.client.nthreads())
            return condition()

        wait_until(is_over)

    def sums(self, futures):
        self.serve_until(lambda: all(future.done() for future in futures))
        return set(self.client.gather(futures))

    def copies(self):
        return sorted(path.parts[-4] for path in self.root.glob("*/*/.dnest*/data"))

    def left(self):
        return list(self.root.rglob(".dnest*"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    with (
        LocalCluster(
            n_workers=0, processes=False, protocol="tcp://", silence_logs=50, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        site = Site(tmp_path, client)
        keep, receive = receiver.Receiver._keep, receiver.Receiver.receive

        def counted_keep(self, index, content, checksums):
            is_kept = keep(self, index, content, checksums)
            site.kept[self._folder.parts[-3]] += len(content) * is_kept
            return is_kept

        async def counted_receive(self, checksums, piece, source):
            site.from_driver += len(piece[1]) if piece else 0
            return await receive(self, checksums, piece, source)

        monkeypatch.setattr(receiver.Receiver, "_keep", counted_keep)
        monkeypatch.setattr(receiver.Receiver, "receive", counted_receive)
        yield site
        site.close(*site.workers)


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "shared").mkdir()
    with dask.config.set({"temporary-directory": str(tmp_path / "shared")}):
        yield tmp_path / "shared"


@pytest.fixture
def unshared(monkeypatch):
    monkeypatch.setattr(delivery, "_places", lambda client: [])
    monkeypatch.setattr(delivery, "_PIECE_BYTES", 500)


def layouts(folder):
    table = np.random.default_rng(0).normal(size=(1000, 700))
    np.save(folder / "X.npy", np.asfortranarray(table))
    return {
        "C": table,
        "F": np.asfortranarray(table),
        "strided": table[::-1, 1:],
        "column": table.ravel()[::2],
        "on disk": np.load(folder / "X.npy", mmap_mode="r"),
        "frame": pd.DataFrame(table).assign(name="a"),
        "rows of a frame": pd.DataFrame(table).iloc[1:],
        "sparse": sparse.csr_array(table),
    }


def test_an_image_holds_no_copy_of_x_in_any_layout(tmp_path):
    for name, values in layouts(tmp_path).items():
        tracemalloc.start()
        image = Image(Dataset(values, np.empty((0, 2))), ending=b"end")
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert held < image.size / 10, name
        image.write(path := tmp_path / name)
        pieces = (image.read(offset, 99_991) for offset in range(0, image.size, 99_991))
        assert b"".join(pieces) == path.read_bytes(), name
        mapped = map_image(path, image.spans).X
        if isinstance(values, np.ndarray):
            assert np.array_equal(mapped, values) and mapped.flags.fnc == values.flags.fnc, name
        else:
            assert mapped.equals(values) if "frame" in name else not (mapped != values).nnz
        path.unlink()


def test_mapping_reads_none_of_x(tmp_path):
    image = Image(Dataset(np.ones(2**23), None))
    image.write(tmp_path / "data")
    before = psutil.Process().memory_info().rss
    dataset = map_image(tmp_path / "data", image.spans)
    assert psutil.Process().memory_info().rss - before < dataset.X.nbytes / 4


def test_workers_that_see_the_drivers_file_map_it(site, shared):
    with site.delivering(X):
        assert site.sums(site.ask(site.join("a", "b"))) == {X.sum()}
        (folder,) = site.left()
        assert folder.parent == shared and not site.kept
        modes = {path.stat().st_mode & 0o777 for path in [folder, *folder.rglob("*")]}
        assert modes == {0o700, 0o600}
    assert not site.left()
    assert not any(site.delivery.ticket.name in worker.plugins for worker in site.workers)


def test_another_file_of_the_same_name_and_size_is_not_taken(site, shared):
    with site.delivering(X) as ticket:
        Path(ticket.shared).write_bytes(bytes(ticket.size))
        assert site.sums(site.ask(site.join("a"))) == {X.sum()}
        assert site.kept == {"a": ticket.size}


def test_the_driver_passes_over_places_that_cannot_take_the_data(site, shared, monkeypatch):
    write, full = Image.write, site.root / "full"
    full.mkdir()

    def limited(image, path):
        write(image, path)
        if full in path.parents:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Image, "write", limited)
    monkeypatch.setattr(delivery, "_places", lambda client: [site.root / "absent", full, shared])
    with site.delivering(X):
        assert [folder.parent for folder in site.left()] == [shared]


def test_the_place_suits_the_cluster(shared):
    def places(address, **cluster):
        scheduler = SimpleNamespace(address=address)
        return delivery._places(
            SimpleNamespace(cluster=SimpleNamespace(**cluster), scheduler=scheduler)
        )

    assert places("tls://127.0.0.1:1") == [str(shared)]
    assert places("tls://head:1") == ["~", str(shared)]
    assert places("tls://127.0.0.1:1", shared_temp_directory="/project")[0] == "/project"


@pytest.mark.machines
@pytest.mark.parametrize("hosts", ["a", "abcd", "aabbccde"])
def test_200_mb_leave_the_driver_once_however_many_jobs_start_together(site, monkeypatch, hosts):
    monkeypatch.setattr(delivery, "_places", lambda client: [])
    monkeypatch.setattr(supply, "_STALLED", 60)  # on a loaded machine
    large = np.arange(25e6).reshape(-1, 1000)
    with site.delivering(large) as ticket:
        workers = site.join(*hosts)
        tracemalloc.start()
        try:
            assert site.sums(site.ask(workers)) == {large.sum()}
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert site.copies() == sorted(set(hosts))
    assert site.kept == dict.fromkeys(hosts, ticket.size) and site.from_driver == ticket.size
    assert peak < large.nbytes / 2  # of driver, scheduler and all workers together
    assert not site.left()


def test_latecomers_get_it_from_a_host_or_after_all_have_gone_from_the_driver(site, unshared):
    with site.delivering(X) as ticket:
        for host in "aab":
            assert site.sums(site.ask(site.join(host))) == {X.sum()}
        assert site.from_driver == ticket.size and site.copies() == ["a", "b"]
        assert {path.stat().st_mode & 0o777 for path in site.root.rglob("data")} == {0o600}
        site.close(site.workers[0])
        assert site.copies() == ["a", "b"]
        site.close(*site.workers)
        assert not site.left()
        assert site.sums(site.ask(site.join("c"))) == {X.sum()}
    assert site.kept == dict.fromkeys("abc", ticket.size) and not site.left()


@pytest.mark.parametrize("fault", ["damaged", "silent"])
def test_a_bad_source_is_replaced(site, unshared, monkeypatch, fault):
    monkeypatch.setattr(receiver, "_PEER_WAIT", 0.2)
    with site.delivering(X) as ticket:
        site.sums(site.ask(site.join("a")))
        if fault == "damaged":
            with next(site.root.rglob("data")).open("r+b") as file:
                file.seek(1500)
                file.write(b"damage")
        else:
            read = receiver.Receiver.read
            slow = lambda self, index: time.sleep(index // 3) or read(self, index)  # noqa: E731
            monkeypatch.setattr(receiver.Receiver, "read", slow)
        assert site.sums(site.ask(site.join("b"))) == {X.sum()}
    assert site.kept["b"] == ticket.size < site.from_driver


def test_a_task_stops_waiting_when_it_is_cancelled(site, unshared, monkeypatch):
    monkeypatch.setattr(supply.Delivery, "_assign", lambda self: None)
    with site.delivering(X):
        (future,) = site.ask(site.join("a"))
        wait_until(site.left)
        future.cancel()
        assert site.client.submit(abs, -1).result(timeout=30) == 1  # its only thread is free


@pytest.mark.parametrize("fault", ["full", "read-only", "unreachable"])
def test_a_host_that_cannot_get_it_is_named(site, unshared, monkeypatch, fault):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    site.join("a")
    monkeypatch.setattr(supply, "_PATIENCE", 0)
    monkeypatch.setattr(receiver, "ASK_EVERY", 0.05)
    target, stand_in, message = {
        "full": ((shutil, "disk_usage"), lambda _: SimpleNamespace(free=9), "No space.*local_dir"),
        "read-only": ((folders, "_join"), refuse, "Read-only.*local_directory"),
        "unreachable": ((site.client, "run"), refuse, "cannot be sent.*workers' ports"),
    }[fault]
    monkeypatch.setattr(*target, stand_in)
    with pytest.raises(dnest.WorkerError, match=message):
        logged().run(X, y, scheduler=site.client)
    assert not site.left()


def test_a_shared_file_that_shows_late_saves_a_host_without_room(site, shared, monkeypatch):
    with site.delivering(X) as ticket:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=9))
        hidden = Path(ticket.shared).rename(shared / "hidden")
        futures = site.ask(site.join("a"))
        site.serve_until(lambda: any(host.failures for host in site.delivery._hosts.values()))
        hidden.rename(ticket.shared)
        assert site.sums(futures) == {X.sum()}


def test_two_runs_at_once_keep_their_own_data(site, unshared):
    site.join("a", "a", "b")
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(logged().run, X + n, y, scheduler=site.client) for n in range(2)]
    for n, run in enumerate(runs):
        assert_same(run.result(), logged().run(X + n, y, scheduler="sync"))
    assert not site.left()


def test_it_is_removed_after_ctrl_c(site, shared):
    with pytest.raises(KeyboardInterrupt), site.delivering(X) as ticket:
        Path(ticket.shared).unlink()
        site.sums(site.ask(site.join("a")))
        assert len(site.left()) == 2
        raise KeyboardInterrupt
    assert not site.left()


def test_a_folder_that_nobody_has_used_for_a_day_is_removed(site, shared):
    for name, age in [("old", 25 * 3600), ("recent", 2 * 3600)]:
        (folder := shared / f"{folders.PREFIX}{name}").mkdir()
        os.utime(folder, (time.time() - age,) * 2)
    with site.delivering(X):
        pass
    assert site.left() == [folder]


JOB = """
import pathlib, runpy, sys
with runpy.run_path(sys.argv[1])["private_folder"](pathlib.Path(sys.argv[2]), ["data"]):
    print(flush=True)
    input()
"""


def test_it_is_removed_when_a_queue_signals_every_process_of_the_last_job(tmp_path):
    command = [sys.executable, "-c", JOB, folders.__file__, folder := tmp_path / "copy"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as last:
        first.stdout.readline(), last.stdout.readline()
        time.sleep(0.2)  # for the shells to start
        for job in (first, last):
            assert (folder / "data").exists()
            (janitor,) = psutil.Process(job.pid).children()
            janitor.terminate()
            job.terminate()
            wait_until(lambda n=job is first: len(list(folder.glob("users/*"))) == n, 20)
    wait_until(lambda: not folder.exists(), 20)


DRIVER = """
import sys
from distributed import Client
from studies_to_resume import X, logged, y
from dnest.runtime.cluster.delivery import Ticket
import dnest.runtime.cluster.delivery as delivery
delivery.Ticket = lambda name, shared, *rest: Ticket(name, "", *rest)
delivery._places = lambda client: [sys.argv[2]]
logged(sys.argv[3], 0.05, 500).run(X, y, scheduler=Client(sys.argv[1]))
"""


@pytest.mark.machines
def test_it_is_removed_after_the_driver_is_killed(site, shared):
    site.join("a")
    log = site.root / "log"
    command = [sys.executable, "-c", DRIVER, site.client.scheduler.address, shared, log]
    with subprocess.Popen(command) as driver:
        try:
            wait_until(lambda: fits(log))
            assert len(site.left()) == 2
        finally:
            driver.kill()
    wait_until(lambda: not [*shared.iterdir(), *site.root.glob("a/*/.dnest*")], 30)


DYING_WORKER = """
import os, signal, sys
from distributed.cli.dask_worker import main
from dnest.runtime.cluster.delivery.receiver import Receiver
keep = Receiver._keep
def dying(self, index, *rest):
    if index == 3:
        os.killpg(0, signal.SIGKILL)
    return keep(self, index, *rest)
Receiver._keep = dying
main(sys.argv[1:])
"""


@pytest.mark.machines
@pytest.mark.parametrize("successor", ["a", "b"], ids=["on its host", "elsewhere"])
def test_a_worker_that_dies_while_it_receives_costs_nothing(site, unshared, successor):
    command = [sys.executable, "-c", DYING_WORKER, site.client.scheduler.address, "--no-nanny"]
    command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    command += ["--nthreads", "1", "--local-directory", site.root / "a"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL) as worker:
        replacing = threading.Thread(target=lambda: worker.wait() and site.join(successor))
        replacing.start()
        try:
            result = logged().run(X, y, scheduler=site.client, worker_timeout=90)
            assert worker.poll() == -9
        finally:
            worker.kill()
            replacing.join()
    assert_same(result, logged().run(X, y, scheduler="sync"))
    assert result.failures.empty and not site.left()
