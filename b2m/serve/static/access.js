// Asking the server that the page came from, with the token that the page was given.
"use strict";

// The tab keeps the token, so that a link copied from the address bar holds none, and what is typed but not yet sent.
const kept = (() => {
  try {
    return sessionStorage;
  } catch {
    return {}; // Storage is switched off, so these last until the page is loaded again.
  }
})();
const useToken = (given) => (kept.token = given.trim());

// The earlier run that the address names. Every request names it too.
const chosenRun = new URLSearchParams(location.search).get("run");
const addressOfRun = (run) => location.pathname + (run ? `?${new URLSearchParams({ run })}` : "");

function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  history.replaceState(null, "", addressOfRun(chosenRun) + location.hash);
  if (given) useToken(given);
}

/** Whether the server's last answer says that the page holds the write token. `document` gets "access" on a change. */
const mayWrite = () => document.body.dataset.access === "write";

/** `fetch`, with the token. Every request of the page goes through here. */
async function askServer(path, { headers, ...options } = {}) {
  const [{ token }, url] = [kept, new URL(path, location.href)];
  if (chosenRun) url.searchParams.set("run", chosenRun);
  // A header holds bytes, and the server compares those of UTF-8.
  const bearer = token && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const defaults = { cache: "no-store", referrerPolicy: "same-origin" };
  const response = await fetch(url, { ...defaults, ...options, headers: { ...bearer, ...headers } });
  const access = response.headers.get("X-B2M-Access") ?? "read";
  if (token === kept.token && document.body.dataset.access !== access) {
    document.body.dataset.access = access;
    document.dispatchEvent(new Event("access"));
  }
  return response;
}

/** The JSON that a GET gives or, with a `body`, a POST. What is thrown has a message for a person. */
async function ask(path, body) {
  const response = await askServer(path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error(`The server did not answer.${body ? " Look at the map before you send this again." : ""}`);
  });
  const reply = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (response.ok) return reply;
  const error = new Error([reply.error, reply.remedy].filter(Boolean).join("\n"));
  throw Object.assign(error, { isRefusal: true, needsToken: [401, 403].includes(response.status) && !mayWrite() });
}

/** A field for a token, which calls `next` once the server has taken it. Only `toRead`, the read token will do. */
function tokenForm(next, { toRead } = {}) {
  const label = toRead ? "Token" : "Write token";
  const typed = h("input", { type: "password", autocomplete: "off", ariaLabel: label, placeholder: label });
  const outcome = h("small", { role: "alert" }, "b2m serve printed it when it started, unless you gave it one.");
  async function onsubmit(event) {
    event.preventDefault();
    useToken(typed.value);
    const failure = await ask("/api/run").then(() => null, (error) => error);
    if (!failure && (toRead || mayWrite())) return next();
    outcome.textContent = failure && !failure.needsToken ? failure.message : `That is not the ${label.toLowerCase()}.`;
  }
  // Its keys are no shortcuts of the page.
  return h("form.token", { onsubmit, onkeydown: (event) => event.stopPropagation() },
    h("div.row", {}, typed, h("button.primary", {}, "Continue")), outcome);
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

if (document.body.dataset.mode === "live") takeToken();
