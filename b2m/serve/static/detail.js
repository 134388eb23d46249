// All about the selected contract.
"use strict";

const VERDICTS = {
  ACCEPTED: ["done", "Accepted"],
  DUPLICATE: ["done", "Duplicate"],
  SKETCH_ACCEPTED: ["open", "Sketch"],
  PENDING: ["open", "Pending"],
  GATE_FAILED: ["failed", "Gate failed"],
  ABANDONED: ["blocked", "Dead end"],
  RETIRED: ["deprecated", "Retired"],
};
const OUTCOMES = { passed: "done", failed: "failed", undecided: "open" };
const MESSAGES = {
  question: { label: "Question", waits: "Waits for an answer" },
  feedback: { label: "Feedback", waits: "Waits for an agent" },
};

function showDetail(folds, name, { onClose, onUnfold, onFold }) {
  const { model } = folds;
  const contract = model.contracts.get(name);
  const panel = byId("detail");
  const close = h("button", { onclick: onClose, ariaLabel: "Close", title: "Close (Esc)" }, "×");
  panel.hidden = !name;
  if (!contract) {
    fill(panel, h("div.row", {}, h("h2", {}, name), close), h("p", {}, "This map has no contract of that name."));
    return;
  }

  const { title, description, acceptance, gate, env, failure, judgement, serves } = contract;
  const { attempts = [], versions = [], earlier = [], messages = [] } = contract;
  const { commits, checked } = workOn(name);
  const section = (heading, present, ...body) => present && [h("h3", {}, heading), body];
  const related = (heading, names) => section(heading, names.length, links(model, names));
  const tried = (heading, some) =>
    section(heading, some.length, paged("ul.cards", some.toReversed(), (attempt) => attemptCard(model, attempt), 10));
  const hidden = folds.hidden(name).length;
  fill(
    panel,
    h("div.row", {}, h("h2", {}, h("a", { href: address(name), title: "A link to this contract" }, name)), close),
    h("p.title", {}, title),
    standing(model, contract),
    controls(contract),
    h("div.row.actions.folding", {},
      hidden && h("button", { onclick: onUnfold }, `Unfold ${figure(Math.min(hidden, STEP))} of ${figure(hidden)}`),
      folds.isUnfolded(name) && h("button", { onclick: onFold }, "Fold")),
    section("Last failure", failure !== undefined, h("pre.failure", {}, failure || "The gate printed nothing.")),
    section("Questions and feedback", messages.length, h("ul.cards", {}, messages.map(messageCard))),
    evidence(contract),
    section("Statement", true, prose(contract.interface), description && h("div.soft", {}, prose(description))),
    section("Changes", commits.length, paged("ul.commits", commits.toReversed(), commitView, 5)),
    section("Gate", true, h("pre", {}, acceptance),
      gate?.length && h("small", {}, `Files: ${gate.join(", ")}`), env && h("small", {}, `Needs ${env}`)),
    section(judgement ? `Criteria · score ${judgement.score.toFixed(2)}` : "Criteria · not judged",
      judgement || (contract.criteria && !checked), criteriaList(contract)),
    tried("Attempts", attempts.filter((attempt) => !attempt.dead_end)),
    tried("Dead ends", attempts.filter((attempt) => attempt.dead_end)),
    section("Why it was revised", earlier.length, paged("ul.cards", earlier.toReversed(), earlierCard, 10)),
    related("Versions, oldest first", versions),
    related("Children", model.children(name).filter((child) => !versions.includes(child))),
    related("Waits for", model.pageData.waiting.find((each) => each.name === name)?.waits_for ?? []),
    related("Imported by", model.dependents(name)),
    related("Serves", serves ? [serves] : []),
  );
}

function standing(model, { name, state, why, drafted }) {
  const task = model.tasks.get(name);
  return h(
    "div.standing",
    { style: `background: var(--${state}-fill); border: 1px solid var(--${state})` },
    h("span.row", {}, icon(state, ""), h("b", {}, STATES[state].label),
      drafted === "trusted" && chip("frontier", "No person read its draft")),
    // What was checked says more than the id of what was accepted.
    !(workOn(name).checked && why.endsWith(" is accepted.")) && h("p", {}, why),
    task?.closability && h("p", {}, `Solving it would close ${counted(task.closability, "other contract")}.`),
  );
}

/** Text with what stands between backticks as code. Lines that were broken only for their length are joined. */
function prose(text) {
  const joined = text.replace(/\s*(```[^]*?```)\s*|(?<=.{60})\n *(?=[a-z(`])/g, (_, block) => block ?? " ");
  const pieces = joined.split(/(```[^]*?```|`[^`\n]+`)/).map((piece, position) => {
    if (position % 2 === 0) return piece;
    if (!piece.startsWith("```")) return h("code", {}, piece.slice(1, -1));
    return h("pre", {}, piece.slice(3, -3).replace(/^\w*\n/, ""));
  });
  return h("div.text", {}, pieces);
}

function links(model, names) {
  const link = (name) => {
    const contract = model.contracts.get(name);
    return contract ? h("a.row", { href: address(name) }, icon(contract.state), name) : name;
  };
  return paged("ul.links", names, link, 20);
}

function criteriaList({ criteria = [], judgement }) {
  const item = (text) => {
    const { outcome = "undecided", votes = [] } = judgement?.criteria.find((ruling) => ruling.text === text) ?? {};
    const objections = new Set(votes.filter((vote) => !vote.pass).map((vote) => vote.reason));
    const reasons = [...objections].map((reason) => h("small", {}, reason));
    return h("li", {}, h("span.row", {}, icon(OUTCOMES[outcome], outcome), text), reasons);
  };
  return [h("ul.cards", {}, criteria.map(item)), judgement?.failed_checks.map((check) => h("pre.failure", {}, check))];
}

function messageCard({ kind, text, created, waits }) {
  const { label, waits: words } = MESSAGES[kind];
  return h("li", {},
    h("span.row", {}, h("b", {}, label), waits && chip("needed", words), h("span.figure", {}, created.slice(0, 10))),
    prose(text));
}

function earlierCard({ name, reason, dead_ends = [] }) {
  const inherited = (each) => [h("span.row", {}, icon("blocked", ""), h("b", {}, `Dead end of ${name}`)), deadEnd(each)];
  return [h("small", {}, `From ${name}`), prose(reason), paged("ul", dead_ends.toReversed(), inherited, 3)];
}

function deadEnd({ reason, output, ref }) {
  return [prose(reason), output && h("pre.failure", {}, output), ref && h("small", {}, `Kept at ${ref}`)];
}

function attemptCard(model, { id, verdict, imports = [], files = [], notes, created, dead_end }) {
  const [state, word] = VERDICTS[verdict];
  return [
    h("span.row", {}, icon(state, ""), h("b", {}, word), h("span.figure", {}, created?.slice(0, 10))),
    h("small", {}, id),
    dead_end && deadEnd(dead_end),
    notes && prose(notes),
    imports.length && h("small", {}, "Imports"),
    links(model, imports.map((position) => model.pageData.contracts[position].name)),
    files.length && h("small", {}, files.join(", ")),
  ];
}
