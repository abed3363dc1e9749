"""Read a real Slurm's own output, and submit the generated jobs to it."""

import json
import shlex
import sys

import pytest
from known import CATALOG, GPUS

from envgen.inputs.cluster.groups import group_nodes
from envgen.inputs.cluster.inventory import parse_inventory

# Stands in for gigabytes of downloads; the slow test runs the real one.
INSTALLER = f"""
mkdir -p "$1"
printf '#!/bin/sh\\nshift\\nexec "%s" "$@"\\n' {shlex.quote(sys.executable)} >"$1/run"
chmod +x "$1/run"
"""


def gpus_by_nodes(text):
    groups = group_nodes(parse_inventory(text, GPUS), CATALOG)
    return {(g.hostlist, g.identity.gpu.name if g.identity.gpu else g.identity.status) for g in groups}


@pytest.mark.parametrize(
    "command",
    [
        "sinfo -o '%N %P %G %f'",
        "sinfo -N -o '%30N %.12P %60G %.30f %E'",
        "sinfo -o '%P,%N,%G,%f,%T'",
        "sinfo -N -o %all",
        "sinfo -O partition,nodelist,gres:60,features",
        "sinfo --json",
        "scontrol show nodes",
        "scontrol -o show nodes",
        "cat slurm.conf",
    ],
)
def test_every_listing_gives_the_same_gpus(slurm, command):
    assert gpus_by_nodes(slurm.run(*shlex.split(command), cwd=slurm.home).stdout) == {
        ("live", "A100"),
        ("live", "Tesla T4"),
        ("old[08-11]", "Tesla K80"),
        ("mig1", "A100"),
        ("odd1", "unidentified"),
        ("cpu[1-2]", "cpu"),
    }


@pytest.mark.parametrize("command", ["sinfo -Nl", "sinfo -O nodelist,gres,gresused", "sinfo -o '%N %.7G'"])
def test_columns_that_sinfo_cuts_short_give_no_wrong_gpu(slurm, command):
    found = gpus_by_nodes(slurm.run(*shlex.split(command)).stdout)
    assert {gpu for _, gpu in found} <= {"A100", "unidentified", "cpu"}
    assert any("live" in nodes and gpu == "unidentified" for nodes, gpu in found)


def make(envgen, slurm, folder, *flags):
    (folder.parent / "nodes").write_text(slurm.run("sinfo", "-o", "%N %P %G %f").stdout, encoding="utf-8")
    outcome = envgen("make", "--cluster", folder.parent / "nodes", "-o", folder, *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def submit(slurm, script, cwd, **variables):
    """Give Slurm's account of the finished job, and the record that it left."""
    number = slurm.run("sbatch", "--parsable", script, cwd=cwd, **variables).stdout.strip()
    slurm.wait_for(lambda: not slurm.run("squeue", "-h", "-j", number).stdout, seconds=1800)
    records = list(script.parent.glob(f"records/*-{number}.json"))
    assert records, [log.read_text(encoding="utf-8") for log in cwd.glob("*.log")]
    return slurm.run("scontrol", "-d", "show", "job", number).stdout, json.loads(records[0].read_bytes())


def assert_no_gpu(job, record):
    assert "JobState=FAILED" in job
    assert record["gpu"] is None
    assert [(check["result"], check["detail"][:6]) for check in record["checks"]] == [("fail", "no GPU")]


def test_a_job_runs_on_its_gres_and_leaves_a_failure_record(envgen, slurm, tmp_path):
    make(envgen, slurm, tmp_path / "it's a $(folder)", "--framework", "tf1", "--offline")
    (script,) = tmp_path.glob("*/*/check-t4.sbatch")
    (script.parent / "install.sh").write_text(INSTALLER, encoding="utf-8")
    job, record = submit(slurm, script, tmp_path)
    assert_no_gpu(job, record)
    assert "Partition=it's$(id) " in job
    assert "gpu:t4:1" in job
    assert record["build"] == script.parent.name


def test_slurm_accepts_every_job(envgen, slurm, tmp_path):
    make(envgen, slurm, tmp_path / "out", "--framework", "tf1", "--offline", "--map", "rtx=2080ti")
    scripts = list(tmp_path.glob("out/*/*.sbatch"))
    assert len(scripts) == 5
    for script in scripts:
        slurm.run("scancel", slurm.run("sbatch", "--hold", "--parsable", script, cwd=tmp_path).stdout.strip())


def test_sbatch_reads_hostile_names_back_unchanged(envgen, slurm, tmp_path):
    name = """a "b" 'c' $(touch pwned) #d \\"""
    (tmp_path / "nodes").write_text(json.dumps([{"name": "live", "gpu": "T4", "partition": name}]), "utf-8")
    envgen("make", "--cluster", tmp_path / "nodes", "--framework", "tf1", "--offline", "-o", tmp_path / "out")
    refused = slurm.run("sbatch", *tmp_path.glob("out/*/*.sbatch"), cwd=tmp_path, check=False)
    assert f"invalid partition specified: {name}\n" in refused.stderr
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.slow
@pytest.mark.network
def test_a_job_installs_the_real_stack_and_finds_no_gpu(envgen, slurm, tmp_path, private_cache):
    make(envgen, slurm, tmp_path / "out", "--build", "tensorflow-gpu-1.15.5-cu100-linux")
    (script,) = tmp_path.glob("out/*/check-t4.sbatch")
    job, record = submit(slurm, script, tmp_path, ENVGEN_CACHE_DIR=str(private_cache))
    assert_no_gpu(job, record)
    assert record["lock_digest"]
