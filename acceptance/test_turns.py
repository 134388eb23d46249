"""Conflicts are cheap: contracts that clashed on one file take turns."""

import shlex

NAMES = ["a", "b", "c", "d", "e"]


def test_each_line_of_a_changelog_costs_two_calls_at_most(box):
    box.put("CHANGELOG", "start\n")
    for name in NAMES:
        box.put(f"acceptance/{name}.sh", f"grep -qx good {name}.txt\n")
        box.contract(name, f"sh acceptance/{name}.sh", serves=None)
    box.commit()
    home = shlex.quote(str(box.home))
    agent = f"""
        {box.tally("calls")}; cat >> {home}/prompts
        until [ "$(wc -c < {home}/calls.tally)" -ge {len(NAMES)} ]; do sleep 0.05; done
        test -e "$B2M_CONTRACT.txt" && {box.tally("carried")}
        echo good > "$B2M_CONTRACT.txt"; echo "$B2M_CONTRACT" >> CHANGELOG
    """
    report = box.data("run", "--agent", agent, "-j", len(NAMES))
    assert (report["closed"], report["dead_ends"]) == (NAMES, 0)
    assert sorted(box.get("CHANGELOG").split()) == [*NAMES, "start"]
    assert (box.count("calls"), box.count("carried")) == (9, 4)
    assert "\n+e\n" in (prompts := (box.home / "prompts").read_text()) or "\n+d\n" in prompts
    assert box.data("status")["clashes"] == [{"file": "CHANGELOG", "times": 4}]
    assert "CHANGELOG" in box.says("status")
