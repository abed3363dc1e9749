import shlex

import pytest


def test_a_suggestion_keeps_every_flag_and_no_password(envgen):
    flags = ["--with", "six", "--as-of", "2024-01-02", "--base", "ubuntu:24.04", "--jobs", "-o", "my env"]
    mirror = ["--index-url", "http://me:secret@localhost/simple", "--offline"]
    answer = envgen("make", "--gpu", "5090", "--framework", "tf1", *flags, *mirror, "--json").json
    assert answer["alternatives"]
    for command in answer["alternatives"]:
        assert shlex.split(command)[6:] == [*flags, "--index-url", "http://localhost/simple", "--offline"]


def test_a_clusters_suggestion_names_the_driver_that_it_needs(envgen, tmp_path):
    (tmp_path / "nodes.csv").write_text("node,gpu,driver\nold,A100,450.80.02\nnew,RTX 5090,535.104.05\n")
    answer = envgen("make", "--cluster", tmp_path / "nodes.csv", "--framework", "tf1", "--dry-run", "--json")
    commands = [command for group in answer.json["groups"] for command in group["alternatives"]]
    assert commands
    assert all("--driver 57" in command for command in commands)


@pytest.mark.network
def test_a_conflict_shows_both_sides(envgen, tmp_path):
    sides = ["--with", "six==1.15", "--with", "six==1.16"]
    outcome = envgen("make", "--gpu", "T4", "--framework", "torch==2.7.1", *sides, "-o", tmp_path / "out")
    assert outcome.status == 1
    assert "six==1.15  (--with)\n  six==1.16  (--with)" in outcome.err
