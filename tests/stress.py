"""Kill b2m's writers, crowd them, fill their disk, inject faults into runs, and check random maps against the model.

A command that is disturbed must leave the project exactly as it was, or exactly as an undisturbed one leaves it.
Each runs in a fork of this process, which has b2m imported, so that kills fall in its work and not in Python's start.
"""

import argparse
import fcntl
import itertools
import json
import os
import random
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from core.test_against_model import check_in_memory
from stress_nights import nights

from b2m.cli.main import main as command_line
from b2m.system.files import STAGING

from forkserver import import_b2m
from sandbox import half_built, new_repository

COMMANDS = {
    "init": "init --root shop",
    "publish": "publish extra --title Extra --interface More --acceptance false --serves top",
    "submit": "submit right --file src/right",
    "abandon": "abandon right --reason 'too hard'",
    "revise": "revise left --set interface=More --reason 'too weak'",
    "deprecate": "deprecate left --reason unwanted",
    "law add": "law add kind --dimension tone --statement 'Be kind' --check true",
    "law tighten": "law tighten",
    "judge": "judge judged --votes 1 --model-command 'cat vote.json'",
    "plan --apply": "plan wide --apply --file draft.json",
}
PAGE = resource.getpagesize()
NO_ROOM = re.compile("space|couldn't write")  # Git does not always say why.
GENERATED = re.compile(rb"\d{8}-\d{6}-[0-9a-f]{8}|\d{4}-\d\d-\d\dT[\d:.]+Z")


class Run:
    """A command that has started, in a process group of its own. `prepare` runs in that process first."""

    def __init__(self, root, command, prepare=lambda: None):
        self._output, into = os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.setpgid(0, 0)
                os.dup2(into, 1)
                os.dup2(into, 2)
                os.chdir(root)
                sys.argv = ["b2m", *shlex.split(command)]
                prepare()
                command_line()
            except SystemExit as ending:
                sys.stdout.flush()
                os._exit(ending.code)
            finally:
                os._exit(70)
        os.close(into)
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)

    def is_over(self):
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def wait(self):
        with open(self._output, errors="replace") as output:
            self.said = output.read()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def succeed(self):
        assert self.wait() == 0, self.said
        return self.said


def state(root):
    """The files as the next writer finds them, less what differs by chance. Staging files are not among them."""
    lock = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        paths = (path for top in root.iterdir() if top.name != ".git" for path in (top, *top.rglob("*")))
        return sorted(
            (GENERATED.sub(b"*", bytes(path.relative_to(root))), GENERATED.sub(b"*", path.read_bytes()))
            for path in paths
            if path.is_file() and not path.name.startswith(STAGING)
        )
    finally:
        os.close(lock)


def staged(root):
    return [name for name in os.listdir(root) if name.startswith(STAGING)]


@contextmanager
def copy_of(template, folder):
    place = Path(tempfile.mkdtemp(dir=folder))
    yield shutil.copytree(template, place / template.name, ignore=shutil.ignore_patterns("*.sample"))
    shutil.rmtree(place, ignore_errors=True)


def at_each_step(root, act):
    """Call `act` before each step of a write: opening a staging file, making a folder, a rename, a removal."""

    def hook(event, arguments):
        if event in ("open", "os.rename", "os.remove"):
            if str(arguments[0]).startswith(f"{root}/{STAGING}"):
                act()
        elif event == "os.mkdir" and str(arguments[0]).startswith(f"{root}/") and "/.git/" not in str(arguments[0]):
            act()

    sys.addaudithook(hook)


class Case:
    """A command, with what it does when it is left alone."""

    def __init__(self, name, template, folder):
        self.name, self.command, self.template = name, COMMANDS[name], template
        with copy_of(template, folder) as root:
            self.before, started = state(root), time.monotonic()
            said = Run(root, self.command, lambda: at_each_step(root, lambda: os.write(1, b"\0"))).succeed()
            self.seconds, self.steps, self.after = time.monotonic() - started, said.count("\0"), state(root)
        assert self.before != self.after, name

    def check(self, root):
        """Whether the change was made. If it was not, giving the command again must make it."""
        if (found := state(root)) == self.after:
            return True
        assert found == self.before, f"{self.name} is half written: {set(found) ^ set(self.before)}"
        Run(root, self.command).succeed()
        assert (state(root), staged(root)) == (self.after, []), f"{self.name} went wrong when repeated"
        return False


def make_cases(folder):
    box, bare = half_built(new_repository(folder / "built")), new_repository(folder / "bare")
    os.environ.clear()
    os.environ.update(box.env)
    tempfile.tempdir = None
    bare.put("AGENTS.md", "Be brief.\n")
    bare.commit()
    box.put("src/right", "good\n")
    box.put("laws/deprecations.log", "# Append only.\n")
    box.solved("judged", files=["src/left"], criteria=["Is good"])
    box.put("vote.json", {"pass": True, "reason": "it is"})
    box.contract("wide", "false")
    children = [
        {"name": name, "title": name, "interface": "It works", "acceptance": f"sh acceptance/{name}.sh"}
        | {"criteria": ["Is good"], "files": {f"acceptance/{name}.sh": "false\n"}}
        for name in ("one", "two")
    ]
    box.put("draft.json", {"children": children, "notes": "By halves"})
    for id in ("short", "small"):
        box.law(id, "echo 5", at_most=9)
    box.commit()
    return {name: Case(name, (bare if name == "init" else box).root, folder) for name in COMMANDS}


def kill_at_any_time(case, root, dice):
    run = Run(root, case.command)
    time.sleep(dice.uniform(0, case.seconds))
    run.kill()
    return run


def kill_on_seeing_a_staging_file(case, root, dice):
    run = Run(root, case.command)
    while not staged(root) and not run.is_over():
        time.sleep(0.0002)
    time.sleep(dice.uniform(0, 0.002))
    run.kill()
    return run


def kill_between_two_steps(case, root, dice):
    """Two renames are microseconds apart, which no other process could aim for."""
    left = itertools.count(dice.randrange(case.steps), -1)
    return Run(root, case.command, lambda: at_each_step(root, lambda: next(left) or os.killpg(0, signal.SIGKILL)))


def kills(cases, folder, count, seed):
    aims = (kill_between_two_steps, kill_at_any_time, kill_between_two_steps, kill_on_seeing_a_staging_file)
    turns = itertools.cycle(itertools.product(aims, cases.values()))
    tally, made = Counter(), 0
    for number, (aim, case) in zip(range(count), turns, strict=False):
        dice, code = random.Random(f"{seed} {number}"), 0
        # A command that ends before its kill does not count.
        for way in (aim, aim, aim, kill_between_two_steps):
            with copy_of(case.template, folder) as root:
                code = (run := way(case, root, dice)).wait()
                assert code in (0, -signal.SIGKILL), run.said
                was_made = case.check(root)
            if code:
                tally[way.__name__.removeprefix("kill_").replace("_", " ")] += 1
                made += was_made
                break
            assert was_made, f"{case.name} succeeded and wrote nothing"
    aimed = ", ".join(f"{times} {way}" for way, times in tally.items())
    return f"{tally.total()} ({aimed}): {made} left all of the change, {tally.total() - made} none of it"


def crowd(cases, folder, count):
    """Writers of different things must all succeed, and of those that want the same thing exactly one."""
    own = (
        "revise c{0} --set interface=More --reason weak",
        "deprecate c{0} --reason unwanted",
        "law add l{0} --dimension tone --statement Kind --check true",
        "submit c{0} --file src/left",
        "abandon c{0} --reason hard",
        "publish p{0} --title Extra --interface More --acceptance false --serves top",
    )
    commands = [command.format(number) for number, command in zip(range(count), itertools.cycle(own))]
    with copy_of(cases["revise"].template, folder) as root:
        for number in range(count):
            contract = {"name": f"c{number}", "interface": "It works", "acceptance": "true", "serves": "top"}
            (root / f"contracts/c{number}.json").write_text(json.dumps(contract))
        with copy_of(root, folder) as serial:
            for command in commands:
                Run(serial, command).succeed()
            for run in [Run(root, command) for command in commands]:
                run.succeed()
            # The log's lines come in the order in which the writers got their turn.
            got, want = ([(path, sorted(data.splitlines())) for path, data in state(each)] for each in (root, serial))
            assert (got, staged(root)) == (want, []), "writers at once differ from writers in turn"
    for name in ("publish", "revise", "deprecate", "law add"):
        with copy_of(cases[name].template, folder) as root:
            codes = Counter(run.wait() for run in [Run(root, COMMANDS[name]) for _ in range(count)])
            assert (codes[0], codes[1], state(root)) == (1, count - 1, cases[name].after), f"{name}: {codes}"
    return f"{count} at once: different changes were all kept, and of rivals for one change exactly one won"


def full_disk(cases, folder, rounds, tmpfs):
    """Leave each command no room, and then more and more, until it succeeds."""
    refused = succeeded = 0
    for case in cases.values():
        for room in range(rounds):
            with copy_of(case.template, tmpfs or folder) as root:
                if tmpfs:
                    filler = tmpfs / "filler"
                    filler.write_bytes(bytes(max(0, shutil.disk_usage(tmpfs).free - room * PAGE)))
                    code = (run := Run(root, case.command)).wait()
                    filler.unlink()
                else:
                    limit = (room * room * 32,) * 2
                    run = Run(root, case.command, lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
                    code = run.wait()
                assert code in (0, 1), run.said
                assert "A fault in b2m" not in run.said, run.said
                assert not (code and tmpfs) or NO_ROOM.search(run.said), f"{case.name} hides the cause: {run.said}"
                assert not staged(root), f"{case.name} left a staging file"
                assert case.check(root) == (code == 0), f"{case.name} exited {code}: {run.said}"
            refused, succeeded = refused + code, succeeded + 1 - code
            if not code:
                break
    how = "a tmpfs" if tmpfs else "RLIMIT_FSIZE, with no tmpfs"
    return f"by {how}: {refused} commands were refused and wrote nothing, {succeeded} had room and wrote all"


def with_tmpfs(place):
    """The start of a command that runs the rest with a tmpfs which only it sees, or None where that is not allowed."""
    start = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m b2m "$0" && exec "$@"', str(place)]
    allowed = shutil.which("unshare") and subprocess.run([*start, "true"], capture_output=True).returncode == 0
    return start if allowed else None


def maps(count, seed):
    for number in range(count):
        check_in_memory(seed * 1_000_000 + number)
    return f"{count} agree with the model"


def report(title, part, *arguments):
    started = time.monotonic()
    print(f"{title}: {part(*arguments)} [{time.monotonic() - started:.0f} s]", flush=True)


def main():
    parser = argparse.ArgumentParser("tools/stress", description=__doc__, epilog="A count of 0 skips that part.")
    for flag, default, meaning in (
        ("--seed", 1, "chooses the moments and the maps"),
        ("--kills", 1000, "SIGKILLs, shared among the writing commands"),
        ("--writers", 32, "writers at once"),
        ("--disk", 40, "most amounts of free space to try for each command"),
        ("--faults", 200, "faults in runs of `b2m run`"),
        ("--maps", 10_000, "random maps"),
    ):
        parser.add_argument(flag, type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    parser.add_argument("--no-mount", action="store_true", help="limit the size of files, and mount no tmpfs")
    parser.add_argument("--tmpfs", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    import_b2m()

    with tempfile.TemporaryDirectory(prefix="b2m-stress-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (disk := folder / "disk").mkdir()
        wants_tmpfs = (options.disk or options.faults) and not (options.tmpfs or options.no_mount)
        if wants_tmpfs and (start := with_tmpfs(disk)):
            return subprocess.run([*start, sys.executable, *sys.argv, "--tmpfs", str(disk)]).returncode
        cases = make_cases(folder)
        if options.kills:
            report("Kills", kills, cases, folder, options.kills, options.seed)
        if options.writers:
            report("Writers", crowd, cases, folder, options.writers)
        if options.disk:
            report("Full disk", full_disk, cases, folder, options.disk, options.tmpfs)
        if options.faults:
            report("Faults", nights, folder, options.faults, options.seed, bool(options.tmpfs))
        if options.maps:
            report("Maps", maps, options.maps, options.seed)
    return 0


if __name__ == "__main__":
    sys.exit(main())
