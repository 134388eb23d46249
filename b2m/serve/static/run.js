// A run: its marks on the map, and the board that says who is needed, who is at work, and what it has cost.
"use strict";

const RUN_POLL_MS = 500;
const AT_WORK = { starting: "starting", reading: "reading", working: "building", challenging: "challenging" };
const IN_CHECK = {
  testing: "being tested", queued: "in the queue", checking: "being checked", "waiting for the branch": "landing",
};
const NEEDS = {
  question: "has a question", review: "is held for review", blocked: "is blocked",
  "out-of-attempts": "is out of attempts", fault: "met a fault",
};
// The colour of each outcome, and the words for it. The rest say nothing about the work, and are grey.
const ENDINGS = {
  landed: ["done", "landed"], refused: ["failed", "was refused"], "gave-up": ["failed", "gave up"],
  "low-score": ["failed", "scored too low"], asked: ["needed", "asked"], held: ["needed", "was held"],
  drafted: ["open", "was drafted"], built: ["checking", "was built"], challenged: ["checking", "was challenged"],
};
const STEPS = new Set(["drafted", "built", "challenged", "landed"]);
const RUN_STATES = {
  running: "Running for", ended: "Ended after", interrupted: "Interrupted after", killed: "Killed after",
  unheard: "Last heard of after",
};

let run = JSON.parse(byId("run").value);
let clockLead = 0; // How many seconds the server's clock is ahead of this one.
let unmarked = null; // The map's data as it came.

const isServed = document.body.dataset.mode === "live";
const runNow = () => run.ended ?? (isServed ? Date.now() / 1000 + clockLead : run.now);
const underWay = () => (run.state === "running" ? run.attempts.filter((attempt) => !attempt.ended) : []);
const stageState = ({ stage }) => (stage in AT_WORK ? "working" : "checking");
const stageWords = ({ stage, drafts }) =>
  drafts && stage === "working" ? "drafting" : (AT_WORK[stage] ?? IN_CHECK[stage] ?? "landing");
const ending = ({ outcome, drafts }) =>
  ENDINGS[drafts && outcome === "landed" ? "drafted" : outcome] ??
  ["deprecated", outcome ?? (run.state === "unheard" ? "was under way" : "was cut short")];
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD" }).format;
const rounded = new Intl.NumberFormat("en", { notation: "compact" }).format;
const timeOfDay = (time) => new Date(time * 1000).toLocaleTimeString([], { timeStyle: "short" });
const dateAndTime = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

const stopwatch = (since) => Object.assign(h("time.figure", {}, duration(runNow() - since)), { since });

/** What the run says of each contract. Work that has landed stays in check until the map has caught up. */
function marks(pageData) {
  const found = new Map(Object.entries(run.left).map(([name, why]) => [name, { left: `The run left it: ${why}.` }]));
  for (const { contract, kind, text } of run.needs_you) {
    found.set(contract, { state: "needed", why: `It ${NEEDS[kind]}. ${text}`, isNeeded: true });
  }
  const isBehind = run.state === "running" && pageData.commit && pageData.commit !== run.commit;
  const landing = run.attempts.filter(({ outcome, ended }) => isBehind && outcome === "landed" && runNow() - ended < 3);
  for (const attempt of [...landing, ...underWay()]) {
    const state = stageState(attempt);
    const why = `${state === "working" ? (attempt.agent ?? "An agent") : "Its work"} is ${stageWords(attempt)}.`;
    found.set(attempt.contract, { state, why, since: attempt.started, agent: attempt.agent });
  }
  return found;
}

/** The map's data with those marks. What is Done or deprecated stays so, whatever is done to it. */
function marked(pageData) {
  unmarked = pageData;
  const found = marks(pageData);
  const mark = (contract) => {
    const isSettled = contract.state === "done" || contract.state === "deprecated";
    const { state, why, left, ...rest } = found.get(contract.name);
    const standing = left ? { why: `${contract.why} ${left}` } : !isSettled && { state, why };
    return { ...contract, ...rest, ...standing };
  };
  return { ...pageData, contracts: pageData.contracts.map((each) => (found.has(each.name) ? mark(each) : each)) };
}

function showBoard() {
  byId("board").hidden = !run.run && !run.held_out.length;
  fill(byId("summary"), run.run ? summary() : "No run yet");
  fill(byId("needs"), needsList());
  fill(byId("crew"), run.run && crew());
  fill(byId("night"), run.run && [budgets(), branchTotal(), timeline(), runsList()]);
  tick();
}

function summary() {
  const isRunning = run.state === "running";
  const needed = run.needs_you.length;
  return [
    h("b", {}, RUN_STATES[run.state], " ", stopwatch(run.started)),
    h("span.soft", {}, `${dateAndTime(run.started)} · branch ${run.branch}`),
    h("span.soft", {}, `${figure(run.closed.length)} closed · ${counted(run.dead_ends, "dead end")}`),
    chosenRun && h("a", { href: addressOfRun(null) }, "Go to the newest run"),
    needed && h("b.needed", {}, `${figure(needed)} for you`),
    isRunning && !run.commit && h("span.soft", {}, "Verifying the branch…"),
  ];
}

function needsList() {
  const need = (each) => [
    h("div.row", {}, icon("needed", ""),
      h("b", {}, each.contract ? h("a", { href: address(each.contract) }, each.contract) : "The run",
        h("span.soft", {}, ` ${NEEDS[each.kind]}`)),
      isServed && answerButton(each)),
    h("p.said", { tabIndex: 0 }, each.text),
    !(isServed && answerButton(each)) && h("code", {}, each.command),
  ];
  const heldOut = ({ contract, output }) =>
    h("p", {}, h("button", { onclick: () => openDialog(`Held-out tests of ${contract}`, h("pre", {}, output)) },
      `The held-out tests of ${contract} failed`));
  return [
    h("h3", {}, run.needs_you.length ? `Needs you · ${figure(run.needs_you.length)}` : "Needs you"),
    paged("ul.needs", run.needs_you, need, 20),
    !run.needs_you.length && h("p.soft", {}, "Nothing waits for you."),
    run.held_out.map(heldOut),
    run.errors.map((error) => h("pre.failure", {}, error)),
    run.warnings.map((warning) => h("small", {}, warning)),
    leftList(),
  ];
}

/** The contracts that no agent takes, by the reason. */
function leftList() {
  const names = Object.keys(run.left);
  const link = (name) => h("a", { href: address(name) }, name);
  const reason = ([why, some]) => [h("p", {}, why[0].toUpperCase() + why.slice(1)), paged("ul.names", some, link, 20)];
  return names.length && [
    h("h3", {}, `Left · ${figure(names.length)}`),
    paged("ul.left", [...Map.groupBy(names, (name) => run.left[name])], reason, 20),
  ];
}

function crew() {
  const busy = underWay();
  const isCrowd = busy.length > 8;
  const doing = (attempt) => [attempt.agent, stageWords(attempt)].filter(Boolean).join(", ");
  const tile = (attempt) =>
    h(`a.row.${stageState(attempt)}`,
      { href: address(attempt.contract), title: `${attempt.contract}: ${doing(attempt)}` },
      icon(stageState(attempt)), h("b", {}, attempt.contract),
      !isCrowd && h("span.figure", {}, doing(attempt)),
      stopwatch(attempt.started));
  // The list of closed contracts tells of their landings, and so of the steps that led there.
  const isNews = ({ ended, outcome, contract }) => ended && !(STEPS.has(outcome) && run.closed.includes(contract));
  const over = run.attempts.filter(isNews).sort((a, b) => b.ended - a.ended);
  const latest = over.slice(0, Math.max(0, 6 - busy.length));
  const line = (attempt) =>
    h("a.row", { href: address(attempt.contract), title: attempt.detail ?? "" },
      icon(ending(attempt)[0], ""), h("b", {}, attempt.contract, h("span.soft", {}, ` ${ending(attempt)[1]}`)),
      h("span.figure", {}, timeOfDay(attempt.ended)));
  byId("board").classList.toggle("crowd", isCrowd);
  return [
    run.state === "running" && [h("h3", {}, `At work · ${figure(busy.length)}`), waits()],
    h("div.tiles", { style: `--letters: ${Math.max(0, ...busy.map(({ contract }) => contract.length))}` },
      busy.map(tile)),
    latest.length && [h("h3", {}, "Latest"), h("div.latest", {}, latest.map(line))],
    closedList(),
  ];
}

function closedList() {
  const titles = new Map(unmarked.contracts.map(({ name, title }) => [name, title]));
  const line = (name) =>
    h("a.row", { href: address(name), title: name }, icon("done", ""), h("b", {}, titles.get(name) || name));
  return run.closed.length &&
    [h("h3", {}, `Closed · ${figure(run.closed.length)}`), paged("ul.closed", run.closed, line, 100)];
}

function waits() {
  const current = new Map(run.pauses.filter(({ until }) => until > runNow()).map((pause) => [pause.agent, pause]));
  const wait = ({ until, cause, words }) =>
    h("p.wait", { until }, h("b", {}, `Waiting until ${timeOfDay(until)}`),
      cause === "limit" ? ", on a limit. " : ", after a crash. ", words);
  return [
    [...current.values()].map(wait),
    run.detour && h("p.wait", {}, h("b", {}, `Landings gather on ${run.detour.branch}. `), run.detour.why),
  ];
}

/** The cost, and each other figure that has a budget of the person's choosing. */
function budgets() {
  const { usage, limits } = run;
  const meter = (label, used, most, words) =>
    h("div", {}, h("h3", {}, label), h("b", {}, used === null ? "not told" : words(used)),
      most !== null && [h("span.soft", {}, ` of ${words(most)}`),
        h("meter", { max: most, high: most * 0.8, optimum: 0, value: used ?? 0, ariaLabel: label })]);
  const isTold = usage.calls === 0 || usage.calls_without_tokens < usage.calls;
  const tokens = isTold ? (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0) : null;
  const isPartial = usage.cost_usd !== null && usage.calls_without_cost > underWay().length;
  return h("div.budgets", {},
    meter(isPartial ? "Cost, at least" : "Cost", usage.cost_usd, limits.max_cost, dollars),
    (tokens || limits.max_tokens) && meter("Tokens", tokens, limits.max_tokens, rounded),
    meter("Calls", usage.calls, limits.max_calls, figure),
    limits.max_hours && meter("Time", runNow() - run.started, limits.max_hours * 3600, duration));
}

/** What some runs cost together. */
function costOf(runs) {
  const total = (key) => runs.reduce((sum, { usage }) => sum + (usage[key] ?? 0), 0);
  if (!total("calls_without_cost")) return dollars(total("cost_usd"));
  return total("cost_usd") ? `at least ${dollars(total("cost_usd"))}` : counted(total("calls"), "call");
}

function branchTotal() {
  const runs = run.runs.filter(({ branch }) => branch === run.branch);
  return runs.length > 1 && h("small", {}, `In all, ${costOf(runs)} for ${figure(runs.length)} runs on ${run.branch}`);
}

function runsList() {
  const line = (each) =>
    h("a.row", { href: addressOfRun(each !== run.runs.at(-1) && each.run), ariaCurrent: each.run === run.run },
      h("b", {}, dateAndTime(each.started), h("span.soft", {}, ` on ${each.branch}`)),
      h("span.figure", {}, costOf([each])));
  return isServed && run.runs.length > 1 &&
    [h("h3", {}, `Runs · ${figure(run.runs.length)}`), paged("ol.runs", run.runs.toReversed(), line, 20)];
}

/** Attempts as bars, each in the first lane that is free. The styles place them, from `--from`, `--to` and `--now`. */
function timeline() {
  const placed = (from, to) => `--from: ${from - run.started}; --to: ${to ? to - run.started : "var(--now)"};`;
  const freeAt = [];
  const bar = (attempt) => {
    const { contract, started, returned, ended } = attempt;
    const free = freeAt.findIndex((time) => time <= started);
    const lane = free < 0 ? freeAt.length : free;
    freeAt[lane] = ended ?? Infinity;
    const isOn = !ended && run.state === "running";
    const [state, words] = isOn ? [stageState(attempt), `is ${stageWords(attempt)}`] : ending(attempt);
    const style = `${placed(started, ended)} --lane: ${lane}; --hue: var(--${state}); --returned: ${
      returned ? returned - run.started : "var(--to)"}`;
    const title = [`${contract} ${words}`, ended && `after ${duration(ended - started)}.`, attempt.detail];
    return h("a.bar", { href: address(contract), style, title: title.filter(Boolean).join(" "), tabIndex: -1 },
      h("span", {}, contract));
  };
  const bars = run.attempts.map(bar);
  const landing = ({ contract, ended }) => h("i.landing", { style: placed(ended), title: `${contract} landed` });
  const band = ({ time, until, words }) => h("i.pause", { style: placed(time, until), title: words });
  const key = (state, words) => h("span", {}, h("i", { style: `background: var(--${state})` }), words);
  return [
    h(freeAt.length > 13 ? "div.lanes.thin" : "div.lanes", { id: "lanes", style: `--lanes: ${freeAt.length || 1}` },
      run.pauses.map(band), bars, run.attempts.filter((each) => ending(each) === ENDINGS.landed).map(landing)),
    h("div.axis", {}, h("span", {}, timeOfDay(run.started)),
      h("span.keys", {}, key("working", "at work"), key("checking", "in check"), key("done", "landed"),
        key("failed", "dead end"), key("needed", "for you"), run.earlier && `${figure(run.earlier)} older not shown`),
      h("span", {}, run.state === "running" && isServed ? "now" : timeOfDay(runNow()))),
  ];
}

/** Move all that shows the time, without building anything anew. */
function tick() {
  if (!byId("lanes")) return;
  const now = runNow();
  for (const watch of byId("board").querySelectorAll("time")) watch.textContent = duration(now - watch.since);
  for (const wait of byId("board").querySelectorAll(".wait")) wait.hidden = wait.until <= now;
  byId("lanes").style.setProperty("--now", Math.max(1, now - run.started));
  drawing.tick(({ agent, since }) => [agent, duration(now - since)].filter(Boolean).join(" "));
}

/** The header's word on what the map is of, and a way to the other. */
function showSource({ branch }) {
  const other = () => askForMapNow(`/api/atlas?show=${branch ? "files" : "branch"}`);
  fill(byId("source"),
    branch ? ["Branch ", h("b", {}, branch)] : run.checkout && ["Your files, on ", h("b", {}, run.checkout)],
    isServed && run.commit && !chosenRun &&
      h("button", { onclick: other }, branch ? "Show my files" : `Show ${run.branch}`));
}

/** Follow the journal, and call `onMarks` when what it says of the contracts has changed. */
async function followRun(onMarks) {
  const cards = () =>
    JSON.stringify([[...marks(unmarked)], run.needs_you.length, run.checkout, run.state, !run.commit, mayWrite()]);
  let [told, drawn] = ["", cards()];

  function take(news) {
    const text = JSON.stringify(news);
    if (news.commit !== run.commit || news.state !== run.state) askForMapNow();
    run = news;
    if (text !== told) drawing.keepInView(showBoard);
    if (cards() !== drawn) onMarks();
    [told, drawn] = [text, cards()];
    tick();
  }

  // The header says what is wrong with the server. The board only stops saying that the run goes on.
  const loseTouch = () => run.state === "running" && take({ ...run, state: "unheard", ended: runNow() });
  for (;;) {
    const asked = performance.now();
    const alarm = setTimeout(loseTouch, SILENCE.toldMs);
    const { now, ...news } = await ask("/api/run").catch(() => ({}));
    clearTimeout(alarm);
    if (now) {
      clockLead = now - Date.now() / 1000;
      take(news);
    } else loseTouch();
    await pause(Math.max(RUN_POLL_MS, performance.now() - asked));
  }
}
