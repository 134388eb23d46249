// Asking the server that the page came from, with the token that the page was given.
"use strict";

// The tab keeps the token, so that a link copied from the address bar holds none.
let token = "";

function useToken(given) {
  token = given.trim();
  try {
    sessionStorage.setItem("token", token);
  } catch {
    // Storage is switched off. The token lasts until the page is loaded again.
  }
}

function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  history.replaceState(null, "", location.pathname + location.hash);
  if (given) return useToken(given);
  try {
    token = sessionStorage.getItem("token") ?? "";
  } catch {
    // Storage is switched off, so nothing was kept.
  }
}

/** Whether the server's last answer says that the page holds the write token. `document` gets "access" on a change. */
const mayWrite = () => document.body.dataset.access === "write";

/** `fetch`, with the token. Every request of the page goes through here. */
async function askServer(path, { headers, ...options } = {}) {
  // A header holds bytes, and the server compares those of UTF-8.
  const bearer = token && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const defaults = { cache: "no-store", referrerPolicy: "same-origin" };
  const response = await fetch(path, { ...defaults, ...options, headers: { ...bearer, ...headers } });
  const access = response.headers.get("X-B2M-Access") ?? "read";
  if (document.body.dataset.access !== access) {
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
  throw Object.assign(new Error([reply.error, reply.remedy].filter(Boolean).join("\n")), { isRefusal: true });
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

if (document.body.dataset.mode === "live") takeToken();
