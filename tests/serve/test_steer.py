"""What a person says on the page reaches the branch that the run reads."""

from functools import partial

from b2m.serve.steering import steer
from b2m.verbs.writing import tell


def test_a_word_for_a_run_on_a_remote_is_pushed_there(sketch):
    hub = sketch.home / "hub.git"
    sketch.git("clone", "--quiet", "--bare", ".", hub)
    sketch.git("remote", "add", "origin", hub)
    sketch.run("run", "--remote", "origin", "--agent", "b2m ask right 'Which way?'", exits=1)
    steered = steer(sketch.root, "Give a word", partial(tell, name="right", text="Go left"))
    assert sketch.git("-C", hub, "rev-parse", "main") == steered.commit == sketch.git("rev-parse", "main")
    assert "Go left" in sketch.git("-C", hub, "show", "main")
