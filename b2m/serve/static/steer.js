// What a person does from the page: answering, reviewing, adding a ticket and changing a priority.
"use strict";

const PRIORITIES = [0, 1, 2, 3, 4];

function openDialog(title, ...body) {
  const dialog = byId("dialog");
  const close = h("button", { onclick: () => dialog.close(), ariaLabel: "Close", title: "Close (Esc)" }, "×");
  dialog.replaceChildren(h("div.row", {}, h("h2", {}, title), close), ...body.flat(Infinity).filter(Boolean));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("[autofocus], .token input")?.focus();
}

const field = (label, control) => h("label", {}, h("h3", {}, label), control);

const choice = (selector, label, act) => h(selector, { act }, label);

/** A dialog with `choices`, of which Enter takes the first. What is typed is kept until one of them has worked. */
function openForm(title, body, ...choices) {
  const outcome = h("p.outcome", { role: "alert" });
  const buttons = h("fieldset.row", {}, choices);
  const form = h("form", { onsubmit }, body, h("div.choices", {}, buttons, outcome));
  const forget = keepTyped(form, title);
  async function onsubmit(event) {
    event.preventDefault();
    const isOnShow = () => form.isConnected && byId("dialog").open;
    buttons.disabled = true;
    outcome.textContent = "Checking and landing…";
    try {
      await event.submitter.act();
      forget();
      if (isOnShow()) byId("dialog").close();
    } catch (error) {
      outcome.textContent = error.needsToken ? "Nothing was sent yet." : error.message;
      if (!isOnShow()) announce("failed", error.message);
      else if (error.needsToken) askForToken(() => openDialog(title, form));
    }
    buttons.disabled = false;
  }
  openDialog(title, form);
}

/** Put back what was last typed into a form, and keep what is typed next. Returns the function that forgets it. */
function keepTyped(form, key) {
  const controls = [...form.querySelectorAll("input, textarea, select")];
  for (const [position, value] of JSON.parse(kept[key] ?? "[]").entries()) {
    Object.assign(controls[position], { value }).dispatchEvent(new Event("input"));
  }
  form.oninput = () => (kept[key] = JSON.stringify(controls.map(({ value }) => value)));
  return () => delete kept[key];
}

function announce(state, text) {
  const notice = byId("notice");
  const close = h("button", { onclick: () => (notice.hidden = true), ariaLabel: "Dismiss" }, "×");
  fill(notice, icon(state, ""), h("span", {}, text), close);
  notice.hidden = false;
}

/** The branch that the map is of, which is where steering lands. */
const branchOnShow = () => unmarked.branch ?? run.checkout;
const toBranch = (verb, branch) => (branch ? `${verb} to ${branch}` : verb);

/** Send a write, and say whether it is committed. */
async function send(path, body, what) {
  const { committed, branch, commit, warnings, skipped } = await ask(path, body);
  if (skipped?.length) throw new Error(`It is on the map already, as ${skipped[0].name}.`);
  const where = committed
    ? `is committed to ${branch}, as ${commit.slice(0, 10)}.`
    : "is written to your files, and not committed. A run sees it only once you commit it.";
  const isSeen = run.state === "running" && run.branch === branch;
  const later = committed && !isSeen && `The next run on ${branch} takes it up.`;
  announce(committed ? "done" : "frontier", [what, where, later, ...warnings].filter(Boolean).join(" "));
  askForMapNow();
}

const askForToken = (next) => openDialog("Steering needs the write token", tokenForm(next));

/** Go on at once with the write token, and without it ask for it first. */
const steering = (next) => () => (mayWrite() ? next() : askForToken(next));

/** The button that answers a need, if the page can. Work that the judge held is merged by hand. */
function answerButton({ contract, kind, text, command }) {
  const button = (label, open) => h("button.primary", { onclick: steering(open) }, label);
  if (kind === "review") return command.startsWith("git ") ? null : button("Review", () => openReview(contract));
  if (kind === "fault") return null;
  return button(kind === "question" ? "Answer" : "Advise", () => openFeedback(contract, text));
}

function openFeedback(contract, said) {
  const text = h("textarea", { rows: 5, autofocus: true });
  const branch = branchOnShow();
  const give = () => send("/api/words", { contract, text: text.value, branch }, `Your feedback on ${contract}`);
  const body = [
    said && h("p.text", {}, said),
    field("Your feedback", text),
    h("small", {}, "The next attempt reads it first. On a Done contract it asks for rework."),
  ];
  openForm(`Feedback on ${contract}`, body, choice("button.primary", toBranch("Send", branch), give));
}

function openTicket() {
  const title = h("input", { autofocus: true });
  const description = h("textarea", { rows: 5 });
  const levels = PRIORITIES.map((level) => h("option", { value: level }, level ? `${level}` : "0, most urgent"));
  const priority = h("select", {}, h("option", { value: "" }, "The default"), levels);
  const branch = branchOnShow();
  const ticket = () => ({
    branch, title: title.value, description: description.value,
    priority: priority.value ? Number(priority.value) : null,
  });
  openForm("Add a ticket", [field("Title", title), field("Description", description), field("Priority", priority)],
    choice("button.primary", toBranch("Add", branch), () => send("/api/tickets", ticket(), "The ticket")));
}

async function openReview(contract) {
  const loading = h("p.soft", {}, "Reading the held work…");
  openDialog(`Review ${contract}`, loading);
  try {
    const { held } = await ask(`/api/reviews?${new URLSearchParams({ contract })}`);
    if (loading.isConnected && byId("dialog").open) openVerdict(held);
  } catch (error) {
    loading.textContent = error.message;
  }
}

/** One answer settles all the held work of a contract, so all of it is shown. */
function openVerdict(held) {
  const [{ contract, kind, onto }] = held;
  const [commit, digest] = ["commit", "digest"].map((key) => held.map((each) => each[key]).join(" "));
  const answer = (verdict, what) => send("/api/reviews", { contract, commit, digest, ...verdict }, what);
  const accept = choice("button.primary", `Accept, and land on ${onto}`,
    () => answer({ accept: true }, `The ${kind} of ${contract}`));
  const reject = choice("button", `Reject, on ${onto}`,
    () => answer({ reject: reason.value }, `Your rejection of the ${kind}`));
  // Accepting would throw a reason away, so Tab leads from one to Reject.
  const reason = h("textarea", { rows: 2, oninput: () => (accept.disabled = reason.value.trim() !== "") });
  const body = [
    held.map(heldWork),
    field("What is wrong, if you reject it", reason),
    h("small", {}, "To accept, leave this empty."),
  ];
  openForm(`Review the ${kind} of ${contract}`, body, accept, reject);
}

function heldWork(held) {
  const { kind, reason, findings, ticket, statement, tests, gate, held_out, challenge_tests, read_back, diff } = held;
  const part = (heading, body) => body && [h("h3", {}, heading), body];
  const text = (words) => words && h("p.text", {}, visible(words));
  const files = (heading, contents) => Object.entries(contents)
    .map(([path, content]) => part([heading, h("code", {}, visible(path))], h("pre", {}, visible(content))));
  const line = (each) => (each.chosen ? `${each.input} → ${each.chosen} (the other answer: ${each.other})` : each);
  const stated = ([name, value]) => part(name, text([value].flat().map(line).join("\n")));
  return [
    text(reason),
    findings.filter(({ message }) => !reason.includes(message))
      .map(({ subject, message }) => text(`${subject}: ${message}`)),
    part("Your ticket", text(ticket)),
    part("What a model reads in the gate", text(read_back)),
    Object.entries(statement).map(stated),
    part("Its tests today", text(Object.entries(tests).map(([test, end]) => `${test}: ${end}`).join("\n"))),
    files("Gate file ", gate),
    files("Held-out test ", held_out),
    files("The challenger's file ", challenge_tests),
    kind !== "draft" && part("Diff", h("pre.diff", {}, visible(diff).split(/(?<=\n)/).map(diffLine))),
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
    byId("dialog").close(); // It may have asked for the token.
    announce("checking", `Landing the priority of ${name}…`);
    const body = { contract: name, priority: level, branch: branchOnShow() };
    send("/api/priorities", body, `Priority ${level} for ${name}`)
      .catch((error) => announce("failed", error.message));
  };
  const button = (level) =>
    h("button", { ariaPressed: level === priority, ariaLabel: `Priority ${level}`, onclick: steering(change(level)) },
      `${level}`);
  const need = run.needs_you.find((each) => each.contract === name);
  return h("div.row.actions.controls", {},
    (need && answerButton(need)) || h("button", { onclick: steering(() => openFeedback(name)) }, "Give feedback"),
    state !== "done" && [h("span.soft", { title: "0 is the most urgent" }, "Priority"), PRIORITIES.map(button)]);
}
