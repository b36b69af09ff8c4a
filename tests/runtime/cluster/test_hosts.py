"""A run across three hosts with TLS and no shared folder, one of which is cut off midway."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import three_hosts

from dnest.runtime.local.process import ONE_THREAD

# When its first process ends, the kernel ends the others, and their namespaces and links with them.
APART = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]


@pytest.mark.machines
def test_a_host_is_cut_off_and_the_answer_is_unchanged(tmp_path):
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs iproute2 and util-linux")
    if subprocess.run([*APART, "true"], capture_output=True).returncode:
        pytest.skip("needs root, to make namespaces")
    (home := tmp_path / "home").mkdir()
    settings = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "12s",
    }
    ended = subprocess.run(
        [*APART, sys.executable, three_hosts.__file__, tmp_path],
        env=os.environ | ONE_THREAD | settings,
        capture_output=True,
        text=True,
        timeout=240,  # less than Dask's worker-ttl
    )
    assert ended.returncode == 0, ended.stderr[-5000:]
    seen = json.loads(ended.stdout)
    assert seen["address"].startswith("tls://") and seen["workers"] == 4
    assert seen["fits before the cut"] < seen["fits"] - 20
    assert seen["copies"] == [1, 1, 1] and not seen["left on the driver"]
    assert all(1 < copies < 1.5 for copies in seen["received"]), seen
    assert seen["sent by the driver"] < 2, seen
