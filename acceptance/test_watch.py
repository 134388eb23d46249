"""A run takes on what reaches its branch, and with `--watch` it stays up for more."""

import signal

from sandbox import soon

AGENT = """case $B2M_TURN-$B2M_CONTRACT in
draft-*) echo "grep -qx good src/$B2M_CONTRACT" > "acceptance/$B2M_CONTRACT.sh"
  printf '{"name": "%s", "interface": "Says good", "acceptance": "sh acceptance/%s.sh"}' \\
    "$B2M_CONTRACT" "$B2M_CONTRACT" > "contracts/$B2M_CONTRACT.json";;
work-right) if grep -q 'Go left'; then echo good > src/right; else b2m ask right 'Which way?'; fi;;
*) echo good > "src/$B2M_CONTRACT";;
esac"""


def reaches(box, closed, needs):
    def is_there():
        status = box.data("status")
        seen = status["closed"], [need["kind"] for need in status["needs_you"]], status["working"], status["state"]
        return seen == (closed, needs, [], "running")

    return soon(is_there, 120)


def test_answers_tickets_and_accepted_drafts_are_taken_on(sketch):
    with sketch.spawn("run", "--watch", "--draft", "--agent", AGENT) as run:
        try:
            assert reaches(sketch, [], ["question"])
            sketch.run("tell", "right", "Go left")
            sketch.commit()
            assert reaches(sketch, ["right", "top"], [])
            sketch.run("add", "One more", "--name", "more")
            sketch.commit()
            assert reaches(sketch, ["right", "top"], ["review"])
            sketch.run("review", "more", "--accept")
            assert reaches(sketch, ["more", "right", "top"], [])
            run.send_signal(signal.SIGTERM)
            run.communicate(timeout=60)
        finally:
            run.kill()
    assert sketch.data("status")["usage"]["calls"] == 5


def test_it_ends_when_a_budget_does(sketch):
    assert sketch.data("run", "--watch", "--agent", "echo good > src/right", "--max-calls", 1)["closed"]
    assert sketch.data("run", "--watch", "--agent", "true", "--max-hours", 0.0005)["ok"]
