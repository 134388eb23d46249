// What stands around the drawing: the totals, the frontier or the matches, the laws and the errors.
"use strict";

const OF_A_RUN = ["checking", "working", "needed"];
const LEGEND = ["done", ...OF_A_RUN, "open", "frontier", "failed", "blocked", "deprecated"];
const REASONS = {
  "gate-failed": "its gate failed",
  reopened: "an import is deprecated",
  "child-blocked": "needs another split",
};

function showTotals({ pageData, totals }, states, onFilter) {
  const name = pageData.under ? `${pageData.project} / ${pageData.under}` : pageData.project;
  const live = pageData.contracts.length - totals.deprecated;
  // A Done contract, or the run itself, can need a person too.
  const counts = { ...totals, needed: run.needs_you.length };
  document.title = `${counts.needed ? `(${counts.needed}) ` : ""}${name} · b2m map`;
  fill(byId("project"), name);
  fill(byId("total"), `${figure(totals.done)} of ${counted(live, "contract")} done`);
  byId("structural").hidden = !pageData.structural;

  const filter = (state) =>
    h(
      "button.row",
      { ariaPressed: states.has(state), onclick: () => onFilter(state) },
      icon(state, ""), STATES[state].label, " ", h("b", {}, figure(counts[state])),
    );
  const isListed = (state) => counts[state] || states.has(state);
  const share = (state) => h(`i.${state}`, { style: `flex: ${totals[state]} 0 3px; --share: var(--${state})` });
  fill(byId("legend"), LEGEND.filter(isListed).map(filter));
  fill(byId("progress"), LEGEND.filter((state) => totals[state] && state !== "deprecated").map(share));
}

/** The contracts that were `found`, or the frontier if nothing is being looked for. */
function showList(model, found) {
  const frontier = model.pageData.frontier.map(({ name }) => model.contracts.get(name));
  const contracts = found ?? frontier.filter(({ state }) => !OF_A_RUN.includes(state));
  const isOpen = model.totals.open || model.totals.checking;
  const rest = frontier.length ? "else can be worked on now" : isOpen ? "can be worked on now" : "is open";
  const nothing = found ? "No contract matches." : `Nothing ${rest}.`;
  fill(
    byId("list"),
    h("h3", {}, found ? `Matches · ${figure(found.length)}` : `Frontier, best first · ${figure(contracts.length)}`),
    paged("ol", contracts, (contract) => entry(contract, model.tasks.get(contract.name)), 50),
    !contracts.length && h("p.soft", {}, nothing),
  );
}

function entry({ name, state, title }, task) {
  const reason = task?.blocked ? "blocked" : REASONS[task?.reason];
  const facts = [reason, task?.dead_ends && counted(task.dead_ends, "dead end")].filter(Boolean).join(" · ");
  const closes = task?.closability && h("span.figure", {}, `closes ${figure(task.closability)}`);
  return h(
    "a",
    { href: address(name), title: title ?? "" },
    h("span.row", {}, icon(state), h("b", {}, name), closes),
    title && title !== name && h("small", {}, title),
    facts && h("small", {}, facts),
  );
}

function markInList(selected) {
  for (const link of byId("list").querySelectorAll("a")) link.ariaCurrent = link.hash === address(selected ?? TOP);
}

function showLaws({ laws, errors }) {
  const section = (title, items, render) =>
    items.length && [h("h3", {}, `${title} · ${figure(items.length)}`), paged("ul", items, render, 50)];
  fill(byId("laws"), section("Laws", laws, lawEntry));
  fill(byId("errors"), section("Errors", errors, (error) => h("pre.failure", {}, error)));
}

function lawEntry({ id, dimension, statement, at_most, at_least, ok, value, failure }) {
  const [state, word] = ok === null ? ["open", "not run"] : ok ? ["done", "holds"] : ["failed", "violated"];
  const bound = (words, limit) => limit !== null && `${words} ${figure(limit)}`;
  const bounds = [bound("at least", at_least), bound("at most", at_most)];
  const level = [value === null ? word : figure(value), ...bounds].filter(Boolean).join(" · ");
  return [
    h("span.row", {}, icon(state, word), h("b", { title: dimension }, id), h("span.figure", {}, level)),
    h("small", { title: statement, tabIndex: 0 }, statement),
    failure && h("pre.failure", {}, failure),
  ];
}
