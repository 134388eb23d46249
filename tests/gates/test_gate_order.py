"""Which of the gates that are due starts first."""


def test_the_longest_chain_goes_first(box):
    imports = {"top": ["a-leaf", "middle"], "a-leaf": [], "middle": ["z-lower"], "z-lower": ["z-deep"], "z-deep": []}
    for name, children in imports.items():
        box.solved(name, f"echo {name} >> order", imports=children, serves=None)
    box.run("verify", "-j", 1)
    assert box.get("order").split() == ["z-deep", "z-lower", "a-leaf", "middle", "top"]
