"""Running tests as the user "nobody", with a Slurm of their own: root is spared a queue's limits.

As root: python tests/support/unprivileged.py PYTEST_ARGUMENT...

The tests run in a copy of the checkout. Python may lie in a folder that only root can enter, such
as /root: in a private mount namespace that folder is covered by an empty one, into which just
Python is mounted. Slurm starts in the same namespace, so that its jobs see it too.
"""

import os
import pwd
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPIED = ["dnest", "deploy", "examples", "tests", "pyproject.toml"]


def reveal(folders):
    handles = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, handle in handles.items():
        for parent in reversed(folder.parents):
            if parent.exists() and not parent.stat().st_mode & 0o001:
                subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "x", parent], check=True)
        if not folder.exists():
            folder.mkdir(parents=True)
            source = f"/proc/{os.getpid()}/fd/{handle}"
            subprocess.run(["mount", "--no-canonicalize", "--bind", source, folder], check=True)


def free_ports():
    """The first of two in a row, below those that the kernel hands out."""
    for port in range(17000, 18000, 2):
        with socket.socket() as one, socket.socket() as other:
            try:
                one.bind(("127.0.0.1", port))
                other.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
            return port
    raise OSError("no free ports")


def main(copy, arguments):
    os.umask(0o022)
    subprocess.run(["cp", "-r", *COPIED, copy], cwd=ROOT, check=True)
    subprocess.run(["chmod", "-R", "a+rX", copy], check=True)
    reveal({Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()})
    nobody, slurm = pwd.getpwnam("nobody"), copy / "deploy" / "one-node-slurm"
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryDirectory() as home:
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        environment = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": home,
            "TMPDIR": home,
            "HYPOTHESIS_STORAGE_DIRECTORY": home,
            "USER": "nobody",
            "PYTHONPATH": str(copy),
            "SLURM_CONF": f"{state}/slurm.conf",
            "SLURM_PORT": str(free_ports()),
            "DNEST_TEST_SLURM": "1",
        }
        quiet = {"env": environment, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run([slurm, "start", state], **quiet)
        try:
            return subprocess.run(
                [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments],
                cwd=copy,
                env=environment,
                user=nobody.pw_uid,
                group=nobody.pw_gid,
                extra_groups=[],
            ).returncode
        finally:
            subprocess.run([slurm, "stop", state], **quiet)


if __name__ == "__main__":
    if sys.argv[1] != "--inside":
        os.execvp("unshare", ["unshare", "-m", sys.executable, __file__, "--inside", *sys.argv[1:]])
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder), sys.argv[2:]))
