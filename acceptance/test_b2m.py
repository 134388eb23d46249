"""The whole product in one sitting: from a person's root contract to a main branch that holds only verified work."""

import json

AGENT = """
cat > "$HOME/$B2M_CONTRACT.prompt"
part() {
  echo "grep -qx $2 $1.txt" > "acceptance/$1.sh"
  b2m publish "$1" --serves greeting --title "$1" --interface "$1.txt says $2" --acceptance "sh acceptance/$1.sh" \\
    --set 'criteria=["Is polite"]'
}
case $B2M_CONTRACT in
  greeting)
    part opening hello && part audience world
    echo 'cat opening.txt audience.txt' > greet.sh
    b2m submit greeting --import opening --import audience ;;
  opening) echo hello > opening.txt ;;
  audience)
    if grep -q 'Dead end' "$B2M_FRAME"; then echo world > audience.txt; else echo true > acceptance/audience.sh; fi ;;
  audience-v2) echo everyone >> audience.txt ;;
esac
echo 'All done.'
"""
MODEL = """cat > /dev/null; echo '{"pass": true, "reason": "It is."}'"""


def test_from_a_root_contract_to_done_and_through_a_revision(box):
    box.put("acceptance/greeting.sh", "sh greet.sh | xargs | grep -q '^hello world'\n")
    box.run("init", "--root", "greeting", "--interface", "greet.sh greets", "--acceptance", "sh acceptance/greeting.sh")
    agent, model = box.put("../home/agent.sh", AGENT), box.put("../home/model.sh", MODEL)
    commands = {
        name: json.dumps(f"sh '{script}'", ensure_ascii=False) for name, script in (("agent", agent), ("model", model))
    }
    box.put(
        "b2m.toml", "[run]\nagent = {agent}\n[model]\ncommand = {model}\n[judge]\nmin_score = 1\n".format_map(commands)
    )
    law = ("--dimension", "size", "--statement", "Few scripts", "--check", "test $(ls *.sh | wc -l) -lt 2")
    box.run("law", "add", "few", *law)
    box.commit()
    assert list(box.frontier()) == ["greeting"]

    first = box.data("run", "-j", 2)
    assert (first["closed"], first["open"], first["attempts"]) == (["audience", "greeting", "opening"], [], 4)
    [cheat] = [trial for trial in first["history"] if trial["outcome"] == "refused"]
    assert box.git("show", f"{cheat['branch']}:acceptance/audience.sh") == "true"
    assert box.get("acceptance/audience.sh") == "grep -qx world audience.txt\n"
    assert box.data("show", "opening")["score"] == 1
    assert box.data("audit")["findings"] == []

    box.branch("more")
    box.put("acceptance/audience.sh", "grep -qx everyone audience.txt\n")
    box.commit()
    assert box.data("land", exits=1)["landed"] is False
    assert box.data("revise", "audience", "--reason", "The world is not enough")["reopened"] == ["greeting"]
    box.commit()
    box.run("land")
    box.git("switch", "--quiet", "main")
    assert box.data("run")["closed"] == ["audience-v2", "greeting"]

    status = {"audience": "deprecated", "audience-v2": "done", "greeting": "done", "opening": "done"}
    assert box.data("verify", "--no-cache")["status"] == box.data("verify")["status"] == status
    assert "The world is not enough" in box.run("graph", "--format", "html")[0]
    assert box.git("status", "--porcelain") == ""
    assert len(box.git("worktree", "list").splitlines()) == 1
