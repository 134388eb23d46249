"""What b2m must derive from a map, as slow and obvious code that shares nothing with b2m.

A world is plain data:

    contracts   {name: {"waits_for": [name]}}
    attempts    {"name/id": {"meta": the meta.json or None, "dead_end": the abandoned.json or None}}
    deprecated  {name: its successor or None}
    passing     the names whose gates pass

`random_world` makes one, `write` puts it in a folder, and `expected` says what any way of running it must find.
"""

import json
import random
import shlex
from datetime import datetime
from pathlib import Path

# In the order of their text these are not in the order of time, and two are the same moment.
TIMES = [
    None,
    "2026-01-01T10:00:00Z",
    "2026-01-01T10:00:00.5Z",
    "2026-01-01T12:00:00+02:00",
    "2026-01-01T11:00:00+05:00",
    "2026-01-02T00:00:00Z",
]


def expected(world, structural=False):
    """`gates` are those that must run, each once. `cycles`, `wait_cycles` and `endless` are the names on each knot."""
    passing = set(world["contracts"]) if structural else world["passing"]
    cycles, world = without_cycles(world)
    wait_cycles = knots({name: contract["waits_for"] for name, contract in world["contracts"].items()})
    done = all_done(world, passing)
    status = {
        name: "deprecated" if name in world["deprecated"] else "done" if name in done else "open"
        for name in world["contracts"]
    }
    verdicts = {key: verdict(world, key, done, passing) for key in world["attempts"]}
    gates = {name for name in world["contracts"] if is_due(world, name, done)}
    tasks, waiting = frontier(world, status, gates - passing, voided=set().union(*wait_cycles))
    return {
        "status": status,
        "verdicts": verdicts,
        "gates": gates,
        "failed": gates - passing,
        "cycles": cycles,
        "wait_cycles": wait_cycles,
        "endless": endless_waits(world, voided=set().union(*wait_cycles)),
        "open": tasks,
        "waiting": waiting,
    }


def attempts_at(world, name):
    return {key: attempt for key, attempt in world["attempts"].items() if key.startswith(f"{name}/")}


def in_play(world, name):
    """The imports of each submission in play."""
    if name in world["deprecated"]:
        return {}
    return {key: a["meta"]["imports"] for key, a in attempts_at(world, name).items() if not a["dead_end"]}


def imported(world, name):
    return {other for imports in in_play(world, name).values() for other in imports}


def reachable(edges, start):
    """What one step or more lead to."""
    found = set(edges[start])
    while more := {target for name in found for target in edges[name]} - found:
        found |= more
    return found


def knots(edges):
    beyond = {name: reachable(edges, name) for name in edges}
    return {frozenset(other for other in beyond[name] if name in beyond[other]) for name in edges} - {frozenset()}


def without_cycles(world):
    """The dependency cycles, and the world without the submissions that lie on them."""
    viable = {
        name: {key: names for key, names in in_play(world, name).items() if not set(names) & set(world["deprecated"])}
        for name in world["contracts"]
    }
    cycles = knots({name: [other for names in viable[name].values() for other in names] for name in viable})
    faulty = {key for knot in cycles for name in knot for key, names in viable[name].items() if knot & set(names)}
    return cycles, world | {"attempts": {key: a for key, a in world["attempts"].items() if key not in faulty}}


def is_due(world, name, done):
    return any(set(imports) <= done for imports in in_play(world, name).values())


def all_done(world, passing, granted=()):
    done = set(granted)
    while more := {name for name in passing - done if is_due(world, name, done)}:
        done |= more
    return done


def when(record):
    created = (record or {}).get("created")
    return datetime.fromisoformat(created).timestamp() if created else float("-inf")


def verdict(world, key, done, passing):
    name, attempt = key.split("/")[0], world["attempts"][key]
    if name in world["deprecated"]:
        return "RETIRED"
    if attempt["dead_end"]:
        return "ABANDONED"
    if not set(attempt["meta"]["imports"]) <= done:
        return "SKETCH_ACCEPTED"
    if name not in passing:
        return "GATE_FAILED"
    rivals = [rival for rival, imports in in_play(world, name).items() if set(imports) <= done]
    earliest = min(rivals, key=lambda rival: (when(world["attempts"][rival]["meta"]), rival))
    return "ACCEPTED" if key == earliest else "DUPLICATE"


def is_blocked(world, name):
    attempts = attempts_at(world, name)
    oldest_first = sorted(attempts, key=lambda key: (max(map(when, attempts[key].values())), key))
    return bool(attempts) and (attempts[oldest_first[-1]]["dead_end"] or {}).get("blocked", False)


def live_version(world, name):
    """The live contract at the end of the chain of successors, if the chain has such an end."""
    for _ in world["contracts"]:
        name = world["deprecated"].get(name, name)
    return None if name in world["deprecated"] else name


def endless_waits(world, voided):
    """The knots of imports and waits that hold a wait, among contracts that could not be Done yet."""
    done = all_done(world, set(world["contracts"]))

    def live(name, others):
        return {live_version(world, other) for other in others} - {None, name}

    def waits(name):
        is_under_way = any(not set(imports) & set(world["deprecated"]) for imports in in_play(world, name).values())
        is_void = is_under_way or name in voided or name in world["deprecated"]
        return set() if is_void else live(name, world["contracts"][name]["waits_for"])

    edges = {
        name: set() if name in done else waits(name) | live(name, imported(world, name)) for name in world["contracts"]
    }
    return {knot for knot in knots(edges) if any(knot & waits(name) for name in knot)}


def reason(world, name, failed, blocked):
    submissions, deprecated = in_play(world, name).values(), set(world["deprecated"])
    if not submissions:
        return "unstarted"
    if name in failed:
        return "gate-failed"
    if all(set(imports) & deprecated for imports in submissions):
        return "reopened"
    if all(set(imports) & (deprecated | blocked) for imports in submissions):
        return "child-blocked"
    return None


def chains(world, opened):
    """The longest chain of Open dependents above each Open contract.

    Submissions that import something deprecated can form a loop, which has no longest chain. Their imports along it
    do not count.
    """
    edges = {name: imported(world, name) & opened for name in opened}
    parents = {name: set() for name in opened}
    for name in opened:
        for imports in in_play(world, name).values():
            stale = set(imports) & set(world["deprecated"])
            for child in set(imports) & opened:
                if not (stale and name in reachable(edges, child)):
                    parents[child].add(name)
    length = dict.fromkeys(opened, 0)
    for _ in opened:
        length = {name: max((length[parent] + 1 for parent in parents[name]), default=0) for name in opened}
    return length


def frontier(world, status, failed, voided):
    opened = {name for name in status if status[name] == "open"}
    blocked = {name for name in opened if is_blocked(world, name)}
    tasks, waiting = [], {}
    for name in opened:
        if not (why := reason(world, name, failed, blocked)):
            continue
        waits = [] if name in voided else world["contracts"][name]["waits_for"]
        if awaited := {live_version(world, other) for other in waits} & opened - {name}:
            waiting[name] = awaited
            continue
        stale = imported(world, name) & set(world["deprecated"]) if why in ("reopened", "child-blocked") else ()
        tasks.append(
            {
                "name": name,
                "closability": len(all_done(world, set(status) - failed, granted=[name]) & opened - {name}),
                "reason": why,
                "dead_ends": sum(bool(attempt["dead_end"]) for attempt in attempts_at(world, name).values()),
                "blocked": name in blocked,
                "repairs": {old: live_version(world, old) for old in stale},
            }
        )
    chain = chains(world, opened)
    tasks.sort(key=lambda task: (task["blocked"], -task["closability"], -chain[task["name"]], task["name"]))
    return tasks, waiting


def random_world(seed, size=None):
    """Each world has odds of its own, so that some are nearly finished and others full of trouble."""
    dice = random.Random(seed)
    names = [f"c{number}" for number in range(size or dice.randint(1, 10))]
    dice.shuffle(names)
    failing, dying, retiring, looping, waiting, idle = dice.choices([0, 0.15, 0.3], k=6)

    def dated(record):
        return record | ({"created": time} if (time := dice.choice(TIMES)) else {})

    def some_of(pool, most):
        return dice.sample(pool, min(len(pool), dice.randint(0, most)))

    world = {"contracts": {}, "attempts": {}, "deprecated": {}, "passing": set()}
    for place, name in enumerate(names):
        others = [other for other in names if other != name]
        world["contracts"][name] = {"waits_for": some_of(others, 2) if dice.random() < waiting else []}
        if dice.random() >= failing:
            world["passing"].add(name)
        if dice.random() < retiring:
            world["deprecated"][name] = dice.choice([None, *others])
        for id in dice.sample("abcd", 0 if dice.random() < idle else dice.choice([1, 1, 1, 2, 3])):
            imports = some_of(others if dice.random() < looping else names[place + 1 : place + 5], 3)
            kind = dice.choice(["implementation", "decomposition"])
            meta, dead_end = dated({"contract": name, "kind": kind, "imports": imports, "files": []}), None
            if dice.random() < dying:
                meta, dead_end = dice.choice([meta, None]), dated({"reason": "no", "blocked": dice.random() < 0.6})
            world["attempts"][f"{name}/{id}"] = {"meta": meta, "dead_end": dead_end}
    return world


def files(world, journal=None):
    """The project, as bytes by path. A gate passes if `pass/<name>` exists, and adds its name to `journal`."""
    records = {}
    for name, contract in world["contracts"].items():
        gate = (f"echo {name} >> {shlex.quote(str(journal))}; " if journal else "") + f"test -e pass/{name}"
        records[f"contracts/{name}.json"] = {"name": name, "interface": "It works.", "acceptance": gate} | contract
    for key, attempt in world["attempts"].items():
        records |= {f"impl/{key}/meta.json": attempt["meta"], f"impl/{key}/abandoned.json": attempt["dead_end"]}
    log = "".join(f"{old} {f'superseded-by:{new} ' if new else ''}why\n" for old, new in world["deprecated"].items())
    return (
        {path: json.dumps(record).encode() for path, record in records.items() if record}
        | {"laws/deprecations.log": log.encode()}
        | {f"pass/{name}": b"" for name in sorted(world["passing"])}
    )


def write(world, folder, journal=None):
    for path, data in files(world, journal).items():
        target = Path(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
