"""How much the driver and the scheduler grow while 8 workers get 1 GB of X together.

`python data_delivery.py [gigabytes]`. The scheduler lives in the driver's process, so one figure
covers both. Without a shared folder, each worker has a scratch folder of its own, like a host.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from distributed import Client, Nanny, Scheduler, Security, SpecCluster

from dnest.data.dataset import Dataset
from dnest.data.features import features_of
from dnest.runtime.cluster import delivery

WORKERS = 8
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls"}


class Work:
    def __init__(self, X):
        self.dataset, self.features = Dataset(X, None), features_of(X)


def growth(client, X):
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def sample():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    with delivery.delivered(client, Work(X), ()) as one:
        ticket, workers = one.ticket, list(client.nthreads())
        futures = [
            client.submit(lambda: ticket.collect().X.shape, workers=[worker], pure=False)
            for worker in workers
        ]
        while not all(future.done() for future in futures):
            one.serve(workers)
            time.sleep(0.5)
        assert client.gather(futures) == [X.shape] * WORKERS
    done.set()
    return max(sizes) - sizes[0]


def main(gigabytes=1.0):
    table = np.ones((int(gigabytes * 1e9 / 8000), 1001))
    frame = pd.DataFrame(table)
    options = LOOPBACK | {"security": Security.temporary()}
    with tempfile.TemporaryDirectory() as folder:
        own = [
            {"local_directory": str(Path(folder, str(n))), "nthreads": 1, "silence_logs": 40}
            for n in range(WORKERS)
        ]
        workers = {n: {"cls": Nanny, "options": options | one} for n, one in enumerate(own)}
        scheduler = {"cls": Scheduler, "options": options}
        with (
            SpecCluster(
                workers, scheduler, security=options["security"], silence_logs=40
            ) as cluster,
            Client(cluster) as client,
        ):
            for name, X, places in [
                ("array, shared folder", table, [folder]),
                ("frame, shared folder", frame, [folder]),
                ("strided array, shared folder", table[:, 1:], [folder]),
                ("array, 8 hosts without one", table, []),
            ]:
                with patch.object(delivery, "_places", return_value=places):
                    grown = growth(client, X)
                print(f"{name}: {grown / 1e6:,.0f} MB, {grown / table.nbytes:.2f} X", flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
