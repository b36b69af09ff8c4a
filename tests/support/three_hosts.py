"""A run across hosts made of namespaces, one of which is cut off. It prints what it saw as JSON.

Start it in network, mount and process namespaces of its own. All that it makes ends with it.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster, Security
from outcomes import assert_same
from studies_to_resume import fits, logged, wait_until

DRIVER, HOSTS = "10.77.0.1", {f"host{n}": f"10.77.0.{n + 1}" for n in (1, 2, 3)}
# Every host has the same name and the same paths, and an empty disk of its own.
BOOT = """
mount -t tmpfs none "$HOME"; echo; read _
ip link set lo up; ip address add "$1/24" dev eth0; ip link set eth0 up
shift; for n in 1 2; do "$@" & done; exec sleep 600
"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def start_host(name, address, scheduler, keys):
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler, "--no-nanny", *keys]
    worker += ["--host", address, "--nthreads", "1", "--no-dashboard"]
    worker += ["--dashboard-address", "127.0.0.1:0"]
    command = ["unshare", "--net", "--mount", "sh", "-ec", BOOT, "sh", address, *worker]
    host = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    host.stdout.readline()
    ip(f"link add {name} type veth peer name eth0 netns {host.pid}")
    ip(f"link set {name} master switch up")
    host.stdin.write(b"\n")
    host.stdin.flush()
    return host


def copies(host):
    return len(list(Path(f"/proc/{host.pid}/root{Path.home()}").glob("*/.dnest*/data")))


def main(folder):
    for command in ("link set lo up", "link add switch type bridge", "link set switch up"):
        ip(command)
    ip(f"address add {DRIVER}/24 dev switch")
    security, keys = Security.temporary(), []
    for flag, name in [("ca-file", "ca_file"), ("cert", "worker_cert"), ("key", "worker_key")]:
        (folder / name).write_text(getattr(security, f"tls_{name}"))
        keys += [f"--tls-{flag}", folder / name]
    cluster = LocalCluster(
        n_workers=0, host=DRIVER, security=security, dashboard_address="127.0.0.1:0"
    )
    client = Client(cluster, set_as_default=False)
    hosts = {n: start_host(n, at, cluster.scheduler_address, keys) for n, at in HOSTS.items()}
    client.wait_for_workers(2 * len(hosts))

    random = np.random.default_rng(0)
    X, y, log = random.normal(size=(15_000, 200)), random.normal(size=15_000), folder / "log"
    seen = {"address": cluster.scheduler_address}

    def cut_off():
        wait_until(lambda: fits(log) > 20 and all(map(copies, hosts.values())))
        ip("link set host1 nomaster")  # packets vanish, and neither side is told
        seen["fits before the cut"] = fits(log)
        seen["copies"] = [copies(host) for host in hosts.values()]

    cutter = threading.Thread(target=cut_off)
    cutter.start()
    result = logged(log, 0.25, 20).run(X, y, scheduler=client)
    cutter.join()
    traffic = psutil.net_io_counters(pernic=True)
    seen["received"] = [traffic[name].bytes_sent / X.nbytes for name in hosts]
    seen["sent by the driver"] = traffic["switch"].bytes_sent / X.nbytes
    seen["fits"], seen["workers"] = fits(log), len(client.nthreads())
    assert_same(result, logged(None, 0, 20).run(X, y, scheduler="sync"))
    wait_until(lambda: not any(map(copies, hosts.values())), 60)
    seen["left on the driver"] = [path.name for path in Path.home().glob(".dnest*")]
    print(json.dumps(seen), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, lambda *_: os._exit(2))  # even if whoever started it is killed
    signal.alarm(300)
    try:
        main(Path(sys.argv[1]))
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)
