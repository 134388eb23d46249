"""Which failing gates keep a change out."""

import pytest


@pytest.mark.parametrize(("path", "lands"), [("src/left", False), ("README", True)])
def test_a_gate_that_cannot_pass_in_a_scratch_checkout_still_guards_its_own_work(sketch, path, lands):
    sketch.put(".gitignore", "installed\n")
    sketch.put("installed")
    sketch.put("acceptance/left.sh", "test -e installed && grep -qx good src/left\n")
    sketch.commit()
    sketch.branch("work")
    sketch.put(path, "bad\n")
    sketch.commit()
    report = sketch.data("land", exits=0 if lands else 1)
    assert "left" in "".join(report["warnings" if lands else "errors"])
