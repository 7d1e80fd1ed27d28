"""examples/ci/slurm.sh, on a cluster of one node that lives in the test's folder."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.skipif(
    os.getuid() != 0 or not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged"])),
    reason="it needs root, and slurmctld, slurmd, slurm-client and munge",
)

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4
PartitionName=all Nodes=node Default=YES
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(installed):
    with tempfile.TemporaryDirectory() as folder:
        settings = CONFIGURATION.format(folder=folder, ports=[free_port(), free_port()])
        Path(folder, "slurm.conf").write_text(settings)
        Path(folder, "key").write_bytes(os.urandom(128))
        environment = {**installed.environment, "SLURM_CONF": f"{folder}/slurm.conf"}
        names = {"key-file": "key", "socket": "munge", "pid-file": "pid", "seed-file": "seed"}
        munge = ["munged", "-F", "-f", *(f"--{flag}={folder}/{to}" for flag, to in names.items())]
        daemons = [subprocess.Popen(munge)]
        try:
            while not Path(folder, "munge").exists():
                assert daemons[0].poll() is None
                time.sleep(0.02)
            for command in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]):
                daemons.append(subprocess.Popen(command, env=environment))
            yield environment
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_shards_are_merged_and_a_failed_shard_is_no_pass(cluster, switchable, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=cluster, text=True)

    def exit_code(job):
        for _ in range(600):
            state = run("scontrol", "show", "job", job)
            if "JobState=FAILED" in state or "JobState=COMPLETED" in state:
                return int(state.split(" ExitCode=")[1].split(":")[0])
            time.sleep(0.2)
        raise AssertionError(state)

    script = ROOT / "examples/ci/slurm.sh"
    campaigns = {"a corpus": (2, ":nan,$(exit 1)"), "clean": (1, ""), "idle": (1, ":unavailable")}
    jobs = [
        run(script, str(shards), "1", corpus, f"{switchable}{options}").strip()
        for corpus, (shards, options) in campaigns.items()
    ]
    assert [exit_code(job) for job in jobs] == [1, 0, 77]
    corpus = tmp_path / "a corpus"
    in_shards = {path.name for path in corpus.glob("shards/*/findings/*")}
    assert in_shards and in_shards == {path.name for path in corpus.glob("findings/*")}
    report = json.loads((corpus / "report.json").read_text())
    assert len(report["targets"][0]["findings"]) == len(in_shards)
