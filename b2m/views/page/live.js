// Following the server that the page came from.
"use strict";

const POLL_MS = 1000;
// A large project is slow to answer, and an open page must leave the machine to the gates.
const REST = { perAnswer: 4, longestMs: 15_000 };

let mapPath = "/api/atlas";
let wanted = new AbortController();

/** Cut short the rest between two polls, and perhaps change what is asked for. */
function askForMapNow(path = mapPath) {
  mapPath = path;
  wanted.abort();
}

/** Call `onPageData` with the page's data whenever it changes, and keep the header's word on the connection true. */
async function followServer(onPageData) {
  const headers = {};

  async function poll() {
    const response = await askServer(mapPath, { headers });
    if (response.status === 200) {
      onPageData(await response.json());
      headers["If-None-Match"] = response.headers.get("ETag") ?? "";
    } else if (response.status !== 304) {
      const { error, remedy } = await response.json().catch(() => ({}));
      return ["refused", `Not up to date. ${error ?? `The server answered ${response.status}.`} ${remedy ?? ""}`];
    }
    return response.headers.get("X-B2M-Stale") === "1" ? ["stale", "Checking a change…"] : ["live", "Live"];
  }

  const badge = byId("connection");
  for (;;) {
    const asked = performance.now();
    wanted = new AbortController();
    const [state, text] = await poll().catch(() => ["gone", "The server is gone. This is the last map that it sent."]);
    badge.dataset.state = state;
    if (badge.textContent !== text) badge.textContent = text;
    const rest = Math.min(REST.longestMs, REST.perAnswer * (performance.now() - asked));
    if (wanted.signal.aborted) continue;
    await Promise.race([pause(Math.max(POLL_MS, rest)), new Promise((resolve) => (wanted.signal.onabort = resolve))]);
  }
}
