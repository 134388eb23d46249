// The work on a run's branch: whether it merges, and for each contract what was checked, found, changed and spent.
"use strict";

// A person can move the main branch at any time, and no other reply tells of that.
const WORK_POLL = { quietMs: 10_000, restPerAnswer: 4 };
const MOST_NAMED = 3;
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

function someOf(names) {
  const rest = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (rest > 0 ? ` and ${figure(rest)} more` : "");
}

/** A clean merge is green only if nothing is known against the branch, and the main one has not moved. */
function mergeWords({ branch, into, state, behind, conflicts, why }, { contracts, structural, branch: shown }) {
  const red = contracts.filter(({ failure }) => shown === branch && failure !== undefined).map(({ name }) => name);
  const held = run.needs_you.filter(({ kind }) => kind === "review").map(({ contract }) => contract);
  const doubts = [
    held.length && `It lacks the held work on ${someOf(held)}.`,
    red.length && `The gate of ${someOf(red)} fails there.`,
    shown === branch && structural && "No gate has run since it last changed.",
    behind && `${into} has moved on by ${counted(behind, "commit")}, and no gate has run on the merge.`,
  ].filter(Boolean);
  return {
    clean: [doubts.length ? "frontier" : "done", `${branch} merges cleanly into ${into}`, doubts.join(" ")],
    conflicts: ["failed", `${branch} conflicts with ${into}`, conflicts.length && `In ${someOf(conflicts)}`],
    merged: ["done", `${into} has all of ${branch}`],
    unknown: ["open", `Cannot tell whether ${branch} merges into ${into}`, why],
  }[state];
}

function showMerge(pageData) {
  const [state, verdict, more] = work.merge ? mergeWords(work.merge, pageData) : [];
  Object.assign(byId("merge"), { hidden: !state, style: `--fill: var(--${state}-fill)` });
  fill(byId("merge"), state && [icon(state, ""), h("p", {}, h("b", {}, verdict), more && h("small", {}, more))]);
}

/** The part of a contract's panel that says how far its Done can be trusted. */
function evidence({ name, state }) {
  const { usage, pull, checked = [], unchecked = [], remarks = [] } = workOn(name);
  const fact = (label, ...words) => h("div.row", {}, h("dt", {}, label), h("dd", {}, words));
  const item = (state, ...words) => h("li", {}, icon(state, ""), h("div", {}, words));
  const list = (heading, items) => items.length && [h("h3", {}, heading), h("ul.ticks", {}, items)];
  const remark = ([label, text]) => item(REMARKS[label] ?? "frontier", h("b", {}, label), prose(text));
  const sentence = (words) => words[0].toUpperCase() + words.slice(1);
  return [
    h("dl", {},
      usage?.calls && fact("Cost", costWords(usage), h("span.soft", {}, ` in ${counted(usage.calls, "call")}`)),
      pull && fact("Pull request", pullLink(pull))),
    // The map on show may be a person's files, where the work has yet to arrive.
    state === "done" && [
      list("Checked", checked.map((words) => item("done", sentence(words)))),
      list("Not checked", unchecked.map((words) => item("open", sentence(words)))),
      list("Findings", remarks.map(remark)),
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
