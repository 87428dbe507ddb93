import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEW_NETWORK = ["unshare", "--map-root-user", "--net"]


def test_two_remote_cameras_over_a_link_that_drops(sample_folder, node_command):
    if not shutil.which("ip") or subprocess.run([*NEW_NETWORK, "true"]).returncode:
        pytest.skip("needs iproute2 and the right to make network namespaces")
    script = Path(__file__).with_name("two_machines.py")
    command = [*NEW_NETWORK, sys.executable, script, sample_folder, *node_command]
    assert subprocess.run(command).returncode == 0
