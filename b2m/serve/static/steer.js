// What a person does from the page: answering, reviewing, adding a ticket and changing a priority.
"use strict";

const PRIORITIES = [0, 1, 2, 3, 4];

function openDialog(title, ...body) {
  const dialog = byId("dialog");
  const close = h("button", { onclick: () => dialog.close(), ariaLabel: "Close", title: "Close (Esc)" }, "×");
  dialog.replaceChildren(h("div.row", {}, h("h2", {}, title), close), ...body.flat(Infinity).filter(Boolean));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[autofocus]")?.focus();
}

const field = (label, control) => h("label", {}, h("h3", {}, label), control);

/** Buttons, of which one at a time can act. A failure is told beside them, and leaves what was typed. */
function actions(...choices) {
  const outcome = h("p.outcome", { role: "alert" });
  const buttons = choices.map(([label, act], position) =>
    h(position ? "button" : "button.primary", { onclick: () => perform(act) }, label));
  async function perform(act) {
    for (const button of buttons) button.disabled = true;
    outcome.textContent = "Checking and landing…";
    try {
      await act();
      if (outcome.isConnected) byId("dialog").close();
    } catch (error) {
      if (outcome.isConnected && byId("dialog").open) outcome.textContent = error.message;
      else announce("failed", error.message);
    }
    for (const button of buttons) button.disabled = false;
  }
  return h("div.choices", {}, h("div.row", {}, buttons), outcome);
}

function announce(state, text) {
  const notice = byId("notice");
  const close = h("button", { onclick: () => (notice.hidden = true), ariaLabel: "Dismiss" }, "×");
  fill(notice, icon(state, ""), h("span", {}, text), close);
  notice.hidden = false;
}

/** Send a write, and say whether it is committed. */
async function send(path, body, what) {
  const { committed, branch, commit, warnings } = await ask(path, body);
  const where = committed
    ? `is committed to ${branch}, as ${commit.slice(0, 10)}.`
    : "is written to your files, and not committed. A run sees it only once you commit it.";
  const later = committed && run.state !== "running" && "The next run takes it up.";
  announce(committed ? "done" : "frontier", [what, where, later, ...warnings].filter(Boolean).join(" "));
  askForMapNow();
}

/** Go on at once with the write token, and without it ask for it first. */
const steering = (next) => () => {
  if (mayWrite()) return next();
  const typed = h("input", { type: "password", autofocus: true, autocomplete: "off" });
  async function unlock() {
    useToken(typed.value);
    await ask("/api/run");
    if (!mayWrite()) throw new Error("That is not the write token.");
    setTimeout(next);
  }
  const choices = actions(["Continue", unlock]);
  typed.onkeydown = ({ key }) => key === "Enter" && choices.querySelector("button").click();
  openDialog("Steering needs the write token",
    h("p.soft", {}, "It is B2M_TOKEN, or the one that b2m serve printed when it started."),
    field("Write token", typed), choices);
};

/** The button that answers a need, if the page can. Work that the judge held is merged by hand. */
function answerButton({ contract, kind, text, command }) {
  const button = (label, open) => h("button.primary", { onclick: steering(open) }, label);
  if (kind === "review") return command.startsWith("git ") ? null : button("Review", () => openReview(contract));
  if (kind === "fault") return null;
  return button(kind === "question" ? "Answer" : "Advise", () => openFeedback(contract, text));
}

function openFeedback(contract, said) {
  const text = h("textarea", { rows: 5, autofocus: true });
  openDialog(`Feedback on ${contract}`,
    said && h("p.text", {}, said),
    field("Your feedback", text),
    h("small", {}, "The next attempt reads it first. On a Done contract it asks for rework."),
    actions(["Send", () => send("/api/words", { contract, text: text.value }, `Your feedback on ${contract}`)]));
}

function openTicket() {
  const title = h("input", { autofocus: true });
  const description = h("textarea", { rows: 5 });
  const levels = PRIORITIES.map((level) => h("option", { value: level }, level ? `${level}` : "0, most urgent"));
  const priority = h("select", {}, h("option", { value: "" }, "The default"), levels);
  const ticket = () => ({
    title: title.value, description: description.value, priority: priority.value ? Number(priority.value) : null,
  });
  openDialog("Add a ticket", field("Title", title), field("Description", description), field("Priority", priority),
    actions(["Add", () => send("/api/tickets", ticket(), "The ticket")]));
}

async function openReview(contract) {
  const loading = h("p.soft", {}, "Reading the held work…");
  openDialog(`Review ${contract}`, loading);
  try {
    const { held } = await ask(`/api/reviews?${new URLSearchParams({ contract })}`);
    if (loading.isConnected && byId("dialog").open) openDialog(`Review the ${held[0].kind} of ${contract}`, review(held));
  } catch (error) {
    loading.textContent = error.message;
  }
}

/** One answer settles all the held work of a contract, so all of it is shown. */
function review(held) {
  const [{ contract, kind, onto }] = held;
  const [commit, digest] = ["commit", "digest"].map((key) => held.map((each) => each[key]).join(" "));
  const reason = h("textarea", { rows: 2 });
  const answer = (verdict, what) => () => send("/api/reviews", { contract, commit, digest, ...verdict() }, what);
  return [
    held.map(heldWork),
    field("What is wrong, if you reject it", reason),
    actions(
      [`Accept, and land on ${onto}`, answer(() => ({ accept: true }), `The ${kind} of ${contract}`)],
      ["Reject", answer(() => ({ reject: reason.value }), `Your rejection of the ${kind}`)]),
  ];
}

function heldWork({ kind, reason, findings, ticket, statement, gate, held_out, read_back, diff }) {
  const part = (heading, body) => body && [h("h3", {}, heading), body];
  const text = (words) => words && h("p.text", {}, words);
  const files = (heading, contents) =>
    Object.entries(contents).map(([path, content]) => part([heading, h("code", {}, path)], h("pre", {}, content)));
  const stated = ([name, value]) => part(name, text(Array.isArray(value) ? value.join("\n") : `${value}`));
  return [
    text(reason),
    findings.filter(({ message }) => !reason.includes(message))
      .map(({ subject, message }) => text(`${subject}: ${message}`)),
    part("Your ticket", text(ticket)),
    part("What a model reads in the gate", text(read_back)),
    Object.entries(statement).map(stated),
    files("Gate file ", gate),
    files("Held-out test ", held_out),
    kind !== "draft" && part("Diff", h("pre.diff", {}, diff.split(/^/m).map(diffLine))),
  ];
}

function diffLine(line) {
  const kind = /^(diff |@@)/.test(line) ? "place" : { "+": "added", "-": "removed" }[line[0]];
  return kind ? h(`span.${kind}`, {}, line) : line;
}

/** The controls in a contract's panel. */
function controls({ name, state, priority = 2 }) {
  if (!isServed || state === "deprecated") return null;
  const change = (level) => () => {
    announce("checking", `Landing the priority of ${name}…`);
    send("/api/priorities", { contract: name, priority: level }, `Priority ${level} for ${name}`)
      .catch((error) => announce("failed", error.message));
  };
  const choice = (level) =>
    h("button", { ariaPressed: level === priority, ariaLabel: `Priority ${level}`, onclick: steering(change(level)) },
      `${level}`);
  const need = run.needs_you.find((each) => each.contract === name);
  return h("div.row.actions.controls", {},
    (need && answerButton(need)) || h("button", { onclick: steering(() => openFeedback(name)) }, "Give feedback"),
    state !== "done" && [h("span.soft", { title: "0 is the most urgent" }, "Priority"), PRIORITIES.map(choice)]);
}
