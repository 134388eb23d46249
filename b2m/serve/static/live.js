// Following the server that the page came from.
"use strict";

const POLL_MS = 1000;
// A large project is slow to answer, and an open page must leave the machine to the gates.
const REST = { perAnswer: 4, longestMs: 15_000 };
// When the header says that no answer has come, and when the request is given up for a new one.
const SILENCE = { toldMs: 5000, longestMs: 120_000 };

let mapPath = "/api/atlas";
let wanted = new AbortController();
let runsAgain = false;

/** Cut short the rest between two polls, and perhaps change what is asked for. */
function askForMapNow(path = mapPath) {
  mapPath = path;
  wanted.abort();
}

/** Have every gate and law run anew, for a change that the server cannot see. */
function checkAgain() {
  runsAgain = true;
  tellConnection("stale", "Checking…");
  askForMapNow();
}

function tellConnection(state, text) {
  const badge = byId("connection");
  if (badge.dataset.state === state && badge.firstChild.data === text) return;
  badge.dataset.state = state;
  fill(badge, text, state === "locked" && tokenForm(askForMapNow, { toRead: true }));
}

/** Call `onPageData` with the page's data whenever it changes, and keep the header's word on the connection true. */
async function followServer(onPageData) {
  const headers = {};

  async function poll() {
    const url = new URL(mapPath, location.href);
    if (runsAgain) url.searchParams.set("again", "true");
    runsAgain = false;
    const response = await askServer(url, { headers, signal: AbortSignal.timeout(SILENCE.longestMs) });
    if (response.status === 200) {
      const pageData = await response.json();
      onPageData(pageData);
      Object.assign(byId("again"), { hidden: Boolean(pageData.branch), onclick: checkAgain });
      headers["If-None-Match"] = response.headers.get("ETag") ?? "";
    } else if (response.status === 401) {
      return ["locked", "Not up to date. The server wants a token."];
    } else if (response.status !== 304) {
      const { error, remedy } = await response.json().catch(() => ({}));
      return ["refused", `Not up to date. ${error ?? `The server answered ${response.status}.`} ${remedy ?? ""}`];
    }
    return runsAgain || response.headers.get("X-B2M-Stale") === "1" ? ["stale", "Checking…"] : ["live", "Live"];
  }

  const lost = (state, words) => [state, `The server ${words}. This is the last map that it sent.`];
  const silent = lost("silent", "does not answer");
  for (let rest = 0; ; ) {
    const asked = performance.now();
    wanted = new AbortController();
    const alarm = setTimeout(tellConnection, Math.max(SILENCE.toldMs, rest), ...silent);
    tellConnection(...(await poll().catch(({ name }) => (name === "TimeoutError" ? silent : lost("gone", "is gone")))));
    clearTimeout(alarm);
    rest = Math.min(REST.longestMs, REST.perAnswer * (performance.now() - asked));
    if (wanted.signal.aborted) continue;
    await Promise.race([pause(Math.max(POLL_MS, rest)), new Promise((resolve) => (wanted.signal.onabort = resolve))]);
  }
}
