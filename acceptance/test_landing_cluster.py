"""`land` and `run` send their gates to a Dask cluster, as `verify` does."""

from test_cluster import cluster  # noqa: F401 (a fixture)


def notes_its_side(box):
    """Give the Done contract `left` a gate that writes down where it runs."""
    sides = box.home / "sides"
    box.put("acceptance/left.sh", f"echo \"${{SIDE:-here}}\" >> '{sides}'; grep -qx good src/left\n")
    box.commit()
    return sides


def test_a_run_checks_its_landings_there(sketch, cluster):  # noqa: F811
    sides = notes_its_side(sketch)
    report = sketch.data("run", "--cluster", cluster.address, "--agent", "echo good > src/right")
    assert report["closed"] == ["right", "top"]
    assert sides.read_text().split().count("worker") >= 2


def test_land_takes_the_clusters_verdict(sketch, cluster):  # noqa: F811
    sides = notes_its_side(sketch)
    sketch.branch("work")
    sketch.put("src/left", "bad\n")
    sketch.commit()
    assert '"left" fails' in sketch.says("land", "--cluster", cluster.address, exits=1)
    assert sides.read_text().split()[0] == "worker"
