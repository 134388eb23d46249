"""The part of `tools/stress` that injects faults into real runs of `b2m run`.

A night is one project, with several faults, and as many runs as its kills make necessary. It must end with every
contract Done, no dead end, a fresh clone green, and no finished work paid for again. Only faults that struck count.
"""

import itertools
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sandbox import new_repository, soon

PARTS = ("a", "b", "c")
FAULTS = ("crash", "kill", "limit", "git", "conflict", "Ctrl-C", "setup", "busy", "red", "offline", "disk")
FAULTS_A_NIGHT = 7
NIGHTS_AT_ONCE = 8
LONGEST_RUN = 300

# `strikes NAME` is true once for each time that the night has armed NAME.
STRIKES = 'strikes() { [ -e ~/armed/"$1" ] && mv ~/armed/"$1" ~/struck/"$1" 2>/dev/null; }\n'
AGENT = """part=$B2M_CONTRACT
[ ! -e ~/half-$part ] || [ -e $part.half ] || echo $part >> ~/lost
if strikes crash.$part; then echo 'Segmentation fault' | tee $part.core; exit 139; fi
if strikes limit.$part; then echo half > $part.half; touch ~/half-$part; echo 'Rate limit'; exit 75; fi
if strikes red.$part; then touch ~/midnight; fi
[ ! -e ~/armed/conflict ] || echo $part >> notes
echo good > $part.txt
"""
# A stand-in for the program, as only a preset can tell a lost connection from a crash.
CLAUDE = """part=$B2M_CONTRACT
strikes offline.$part || exec sh ~/agent.sh
echo half > $part.half; touch ~/half-$part
echo '{"type": "result", "is_error": true, "result": "API Error: Connection error."}'; exit 1
"""
# Its gate turns red at midnight, until an agent has been called for it.
DATED = "test ! -e ~/midnight || test -e dated.txt"
BUILD = "fallocate -l 3M $$.out && rm $$.out && "
SETUP = "if strikes setup.1 || strikes setup.2; then echo 'Connection reset'; exit 1; fi\n"
GIT = """if strikes git; then echo "$*" > ~/struck/git; echo 'fatal: Input/output error' >&2; exit 128; fi
exec {git} "$@"
"""


class Night:
    def __init__(self, folder, faults, dice):
        self.box = box = new_repository(folder)
        self.faults, self.dice, self.struck = faults, dice, Counter()
        self.home = box.elsewhere(box.home)
        self.home.put("agent.sh", STRIKES + AGENT)
        self.home.put("setup.sh", STRIKES + SETUP)
        git = self.home.put("bin/git", "#!/bin/sh\n" + STRIKES + GIT.format(git=shlex.quote(shutil.which("git"))))
        git.chmod(0o755)
        claude = self.home.put("agents/claude", "#!/bin/sh\n" + STRIKES + CLAUDE)
        claude.chmod(0o755)
        programs = [claude.parent, *([git.parent] if "git" in faults else [])]
        self.env = {"PATH": os.pathsep.join([*map(str, programs), box.env["PATH"]])}
        self.disk = box.home / ".cache"
        (box.home / "struck").mkdir()
        for part in PARTS:
            box.contract(part, f"{BUILD if 'disk' in faults else ''}grep -qx good {part}.txt")
        if "red" in faults:
            box.solved("dated", DATED, serves=None)
        box.solved("top", imports=PARTS, serves=None)
        if "setup" in faults:
            box.put("b2m.toml", 'setup = "sh ~/setup.sh"\n')
        box.commit()
        self.process, self.may_fail, self.runs = None, False, 0

    def play(self):
        """Returns how many faults of each kind struck."""
        for fault in (fault for fault in self.faults if fault in ("crash", "limit", "conflict", "red", "offline")):
            self.arm(fault if fault == "conflict" else f"{fault}.{self.dice.choice(PARTS)}")
        acts = {"kill": self.kill, "Ctrl-C": self.interrupt, "git": self.fail_git}
        acts |= {"setup": self.fail_setup, "busy": self.occupy, "disk": self.fill_disk}
        if "disk" in self.faults:
            self.disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "b2m", self.disk], check=True)
        try:
            self.start()
            for fault in filter(acts.__contains__, self.faults):
                if self.await_moment():
                    acts[fault]()
            while self.finish():
                self.start()
            self.check()
        except AssertionError as error:
            said = (self.box.home / "said").read_text(errors="replace")[-6000:]
            git = "".join(path.read_text() for path in self.box.home.glob("struck/git"))
            raise AssertionError(f"{error}\nThe faults: {self.faults}. The git call: {git}\n{said}") from error
        finally:
            self.process.kill()
            self.process.wait()
            if "disk" in self.faults:
                subprocess.run(["umount", "--lazy", self.disk], check=True)
        self.struck.update(path.name.partition(".")[0] for path in (self.box.home / "struck").iterdir())
        self.struck["conflict"] = sum(ended["trial"]["outcome"] == "conflict" for ended in self.events("ended"))
        return +self.struck

    def start(self):
        with (self.box.home / "said").open("ab") as said:
            streams = {"stdout": said, "stderr": subprocess.STDOUT}
            agent = ("--with", "claude", "--no-challenge") if "offline" in self.faults else ("--agent", "sh ~/agent.sh")
            arguments = ("run", *agent, "-j", 2)
            self.process = self.box.spawn(*arguments, env=self.env, start_new_session=True, **streams)
        self.may_fail, self.runs = False, self.runs + 1

    def finish(self):
        """Wait for the run. Returns whether it needs another, as it may only if a fault has cut it short."""
        code = self.process.wait(LONGEST_RUN)
        assert code == 0 or self.may_fail, f"the run exited {code}"
        return code != 0

    def await_moment(self):
        """Let a few events pass, however slow the machine is. Returns whether a run is still going."""
        due = len(self.events()) + self.dice.randint(1, 9)
        self.until(lambda: len(self.events()) >= due)
        time.sleep(self.dice.uniform(0, 0.15))
        return self.process.poll() is None

    def until(self, condition):
        assert soon(lambda: self.process.poll() is not None or condition(), LONGEST_RUN), "the run hangs"

    def events(self, kind=None):
        journals = self.box.root.glob(".git/b2m-runs/*/journal.jsonl")
        lines = [line for journal in journals for line in journal.read_bytes().split(b"\n")[:-1]]
        if kind is None:
            return lines
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def arm(self, name):
        return self.home.put(f"armed/{name}")

    def kill(self):
        self.stop("kill", self.dice.choice([os.kill, os.killpg]), signal.SIGKILL)

    def interrupt(self):
        self.stop("Ctrl-C", os.killpg, signal.SIGINT)

    def stop(self, fault, send, number):
        with suppress(ProcessLookupError):
            send(self.process.pid, number)
        self.may_fail = True
        if self.finish():
            self.struck[fault] += 1
            self.start()

    def fail_git(self):
        armed = self.arm("git")
        self.until(lambda: not armed.exists())
        armed.unlink(missing_ok=True)
        # A run that cannot check its branch to begin with is refused.
        begun = {event["time"] for event in self.events("run-started")}
        if not any(event["time"] > max(begun) for event in self.events("verified")):
            self.until(lambda: any(event["time"] > max(begun) for event in self.events("verified")))
            if self.process.poll():
                self.start()

    def fail_setup(self):
        for number in range(self.dice.randint(1, 2)):
            self.arm(f"setup.{number + 1}")

    def fill_disk(self):
        """Leave the clones too little room for what a gate builds, until the run has met with that."""

        def complaints():
            return sum(b"of space left" in line for line in self.events())

        before, filler = complaints(), self.disk / "filler"
        filler.write_bytes(bytes(shutil.disk_usage(self.disk).free - 2_000_000))
        self.until(lambda: complaints() > before)
        filler.unlink()
        self.struck["disk"] += complaints() > before
        self.may_fail = True

    def occupy(self):
        """Hold the lock of the person's index, as `git commit` does while its editor is open."""
        lock, detours = self.box.root / ".git/index.lock", len(self.events("detoured"))
        with suppress(FileExistsError):  # The run is moving the branch, and the moment is missed.
            lock.touch(exist_ok=False)
            self.until(lambda: len(self.events("detoured")) > detours)
            lock.unlink()
            self.struck["busy"] += len(self.events("detoured")) > detours
            self.may_fail = True

    def check(self):
        box = self.box
        assert "Traceback" not in (box.home / "said").read_text(errors="replace")
        assert not (box.home / "lost").exists(), "half-done work was lost"
        assert box.git("status", "--porcelain") == "", "the person's checkout is not clean"
        box.git("clone", "--quiet", ".", box.home / "clone")
        clone = box.elsewhere(box.home / "clone")
        assert not list(clone.root.glob("impl/*/*/abandoned.json")), "a fault made a dead end"
        shutil.rmtree(box.home / "armed", ignore_errors=True)
        with clone.spawn("frontier", "--json") as frontier:
            assert json.load(frontier.stdout)["open"] == [], "a fresh clone is not green"
        contract = {started["job"]["id"]: started["job"]["contract"] for started in self.events("started")}
        finished = Counter(contract[each["attempt"]] for each in self.events("returned") if each["exit"]["code"] == 0)
        clashes = [each for each in self.events("concluded") if each["result"].get("cause") == "conflict"]
        finished.subtract(contract[each["attempt"]] for each in clashes)
        assert max(finished.values()) <= 1, f"finished work was paid for again: {finished}"


def nights(folder, count, seed, may_mount):
    """Play nights until `count` faults have struck. They overlap, as much of each is a pause."""
    kinds = [fault for fault in FAULTS if may_mount or fault != "disk"]

    def play(number):
        dice = random.Random(f"{seed} {number}")
        night = Night(folder / f"night-{number}", dice.sample(kinds, min(count, FAULTS_A_NIGHT)), dice)
        try:
            return night.play(), night.runs
        except AssertionError as error:
            failures.append(f"Night {number} of seed {seed}: {error}")
            return Counter(failed=FAULTS_A_NIGHT), night.runs

    numbers, struck, runs, failures = itertools.count(), Counter(), 0, []
    with ThreadPoolExecutor(NIGHTS_AT_ONCE) as threads:
        while (left := count - struck.total()) > 0:
            for faults, started in threads.map(play, itertools.islice(numbers, -(-left // FAULTS_A_NIGHT))):
                struck, runs = struck + faults, runs + started
    assert not failures, "\n\n".join(failures)
    tally = ", ".join(f"{times} {fault}" for fault, times in struck.most_common())
    return f"{struck.total()} ({tally}) in {next(numbers)} nights of {runs} runs: all Done, with no dead end"
