// The work on a run's branch: whether it merges, and for each contract what was checked, found, changed and spent.
"use strict";

// A person can move the main branch at any time, and no other reply tells of that.
const WORK_POLL = { quietMs: 10_000, restPerAnswer: 4 };
const REMARKS = {
  "Criterion met": "done", "Found and mended": "done",
  "Criterion not met": "failed", "Found, and a person accepted it unmended": "failed",
};

let work = JSON.parse(byId("work").value);
let askForWorkNow = () => {};

const workOn = (name) => (Object.hasOwn(work.contracts, name) ? work.contracts[name] : { commits: [] });
const linesChanged = (changes) => ["added", "removed"].map((key) => changes.reduce((sum, each) => sum + each[key], 0));

function tally(changes) {
  const [added, removed] = linesChanged(changes);
  return h("span.tally", {}, h("ins", {}, `+${figure(added)}`), " ", h("del", {}, `−${figure(removed)}`));
}

function costWords({ cost_usd, calls_without_cost }) {
  if (cost_usd === null) return "not told";
  const sum = cost_usd > 0 && cost_usd < 0.01 ? `$${cost_usd.toFixed(4)}` : dollars(cost_usd);
  return calls_without_cost ? `at least ${sum}` : sum;
}

/** Only an address on the web becomes a link. */
function pullLink({ number, url, state, branch }) {
  if (!number) return h("span.soft", { title: branch }, "not opened");
  const link = /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }) : h("span", {});
  link.append(`#${number}`);
  return [link, h("span.soft", {}, ` ${state}`)];
}

function mergeWords({ branch, into, state, behind, conflicts, why }) {
  const [from, to] = [branch, into].map((name) => h("code", {}, name));
  const gained = `${into} has ${counted(behind, "commit")} that ${branch} lacks`;
  const files = conflicts.slice(0, 5).join(", ") + (conflicts.length > 5 ? ` and ${conflicts.length - 5} more` : "");
  return {
    clean: ["done", [from, " merges cleanly into ", to], behind && `${gained}, so no gate has run on their merge.`],
    conflicts: ["failed", [from, " conflicts with ", to], `In ${files || "the names of its files"}.`],
    merged: ["deprecated", [to, " has all of ", from]],
    unknown: ["open", ["It is not known whether ", from, " merges into ", to], why],
  }[state];
}

function showMerge() {
  const [state, verdict, more] = work.merge ? mergeWords(work.merge) : [];
  byId("merge").hidden = !state;
  fill(byId("merge"), state && [icon(state, ""), h("p", {}, h("b", {}, verdict, "."), " ", more)]);
}

/** The part of a contract's panel that says how far its Done can be trusted. */
function evidence({ name, state }) {
  const { usage, pull, checked = [], unchecked = [], remarks = [] } = workOn(name);
  const fact = (label, ...words) => [h("dt", {}, label), h("dd", {}, words)];
  const item = (state, ...words) => h("li", {}, icon(state, ""), h("div", {}, words));
  const list = (heading, items) => items.length && [h("h3", {}, heading), h("ul.ticks", {}, items)];
  const sentence = (words) => words[0].toUpperCase() + words.slice(1);
  return [
    h("dl", {},
      usage?.calls && fact("Cost", costWords(usage), h("span.soft", {}, ` in ${counted(usage.calls, "call")}`)),
      pull && fact("Pull request", pullLink(pull))),
    // The map on show may be a person's files, where the work has yet to arrive.
    state === "done" && [
      list("Checked", checked.map((words) => item("done", sentence(words)))),
      list("Not checked", unchecked.map((words) => item("open", sentence(words)))),
      list("Findings", remarks.map(([label, text]) => item(REMARKS[label] ?? "frontier", h("b", {}, label), prose(text)))),
    ],
  ];
}

/** Call `onWork` whenever the work has changed. */
async function followWork(onWork) {
  for (let told = ""; ; ) {
    const asked = performance.now();
    const wanted = new Promise((resolve) => (askForWorkNow = resolve));
    // The header already says when the server is gone or refuses, and the work then stays as it was.
    const news = run.run ? await ask(`/api/work?run=${encodeURIComponent(run.run)}`).catch(() => work) : work;
    if (JSON.stringify(news) !== told) {
      [work, told] = [news, JSON.stringify(news)];
      onWork();
    }
    await pause(WORK_POLL.restPerAnswer * (performance.now() - asked));
    await Promise.race([wanted, pause(WORK_POLL.quietMs)]);
  }
}
