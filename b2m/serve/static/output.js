// What the agent of the selected contract prints, followed a piece at a time.
"use strict";

const OUTPUT = { pollMs: 700, mostCharacters: 200_000 };
// Colours and other codes for a terminal, and control characters but for tab and line feed.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f]/g;

let followed = null; // Names the call whose output is on show.

/** Show the output of a contract's newest attempt, or nothing if it has had none in this run. */
function showOutput(name, { anew } = {}) {
  const attempt = isServed && run.attempts.findLast((each) => each.contract === name && each.has_output);
  const call = attempt ? `${attempt.id} ${attempt.stage === "reading"} ${mayWrite()}` : null;
  if (call === followed && !anew) return;
  followed = call;
  byId("output").hidden = !attempt;
  if (!attempt) return;
  const screen = h("pre", { tabIndex: 0 });
  fill(byId("output"), h("h3", {}, `Output of the agent on ${name}`), screen);
  followOutput(attempt, screen, () => followed === call && screen.isConnected);
}

async function followOutput({ id: attempt, contract: name }, screen, isWanted) {
  let [text, offset] = ["", 0];
  const show = (shown) => {
    const isAtEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 20;
    screen.textContent = shown.replace(/\r+\n?/g, "\n").replace(TERMINAL_CODES, "");
    if (isAtEnd) screen.scrollTop = screen.scrollHeight;
  };
  while (isWanted()) {
    const isOver = !underWay().some(({ id }) => id === attempt);
    try {
      const piece = await ask(`/api/output?${new URLSearchParams({ attempt, offset })}`);
      text = (piece.skipped ? `[Earlier output is left out.]\n${piece.text}` : text + piece.text);
      text = text.slice(-OUTPUT.mostCharacters);
      if (piece.offset !== offset || !offset) show(text || "Nothing has been printed.");
      offset = piece.offset;
      if (isOver) return;
    } catch (error) {
      if (error.needsToken) return screen.replaceWith(tokenForm(() => showOutput(name, { anew: true })));
      show(`${text}\n[${error.message}]`);
      if (error.isRefusal) return;
    }
    await pause(OUTPUT.pollMs);
  }
}
