// The page's state, and what each click and key does to it.
"use strict";

let model = new Model(marked(JSON.parse(byId("atlas").textContent)));
let folds = new Folds(model);
let sought = null; // The name in the address. It is `selected` while the map has such a contract.
let selected = null;
let matches = null;
let isListing = null; // Whether the table is on show, and not the drawing. The first map with a contract decides.
const states = new Set();
const table = new Table(byId("table"), { onSelect: go });
const drawing = new Drawing(byId("map"), { onSelect: go, onToggle: (name) => refold("toggle", name) });

function redraw(anchor) {
  const shown = folds.shown().size;
  const total = model.contracts.size;
  if (total) isListing ??= model.isFlat();
  document.body.classList.toggle("listing", Boolean(isListing));
  byId("view").textContent = isListing ? "Graph" : "Table";
  showOutput(selected);
  showMerge(model.pageData);
  if (isListing) table.draw(rows(), selected);
  drawing.draw(folds, { selected, matches, anchor });
  tick();
  fill(byId("shown"), total ? shown < total && `${figure(shown)} of ${figure(total)} shown` : "No contracts yet");
  const roots = folds.hidden(TOP).length;
  Object.assign(byId("roots"), { hidden: !roots, textContent: `+${counted(roots, "root")}` });
  byId("unread").hidden = drawing.cy.nodes(".unread").empty();
  markInList(selected);
  showDetail(folds, sought, {
    onClose: () => go(null),
    onUnfold: () => refold("unfold", selected),
    onFold: () => refold("fold", selected),
  });
}

/** What is deprecated has a row only if it is looked for. */
const rows = () => model.pageData.contracts.filter(({ name, state }) => matches?.has(name) ?? state !== "deprecated");
const view = () => byId(isListing ? "table" : "map");

function switchView() {
  isListing = !isListing;
  redraw();
  drawing.fit();
  drawing.approach(selected);
}

function refilter() {
  const query = byId("search").value.trim();
  const found = query || states.size ? model.find(query, states) : null;
  matches = found && new Set(found.map(({ name }) => name));
  showTotals(model, states, (state) => {
    if (!states.delete(state)) states.add(state);
    refilter();
  });
  showList(model, found);
  showSource(model.pageData);
  redraw();
}

function refold(verb, name) {
  folds[verb](name);
  redraw(name);
  drawing.approach(name);
}

/** Select a contract, or none. The address follows, so that it is a link and Back works. */
function go(name) {
  if (name !== sought) history.pushState(null, "", name ? address(name) : location.pathname + location.search);
  select(name);
}

function select(name) {
  sought = name || null;
  selected = model.contracts.has(name) ? name : null;
  if (selected) folds.visit(selected);
  redraw();
  drawing.approach(selected);
  table.approach();
  byId("detail").scrollTop = 0;
  fill(byId("spoken"), selected && `${selected}: ${STATES[model.contracts.get(selected).state].label}`);
}

function update(pageData) {
  model = new Model(marked(pageData));
  folds.follow(model);
  if (!model.contracts.has(selected)) selected = null;
  showLaws(pageData);
  drawing.keepInView(refilter);
  askForWorkNow();
  if (!selected && model.contracts.has(sought)) select(sought);
}

function backToTop() {
  folds = new Folds(model);
  go(null);
  drawing.fit();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  drawing.restyle();
}

const switchTheme = () => setTheme(document.documentElement.dataset.theme !== "dark");
const named = () => new URLSearchParams(`name=${location.hash.slice(1)}`).get("name");

function stepIn() {
  const child = () => model.children(selected).find((name) => folds.shown().has(name));
  if (!child()) folds.unfold(selected);
  return child();
}

/** A key that moves the selection. With nothing selected, it starts at the first root. */
const move = (next) => () => go((selected ? next() : model.children(TOP)[0]) || selected);

const MAP_KEYS = {
  ArrowUp: move(() => drawing.beside(selected, -1)),
  ArrowDown: move(() => drawing.beside(selected, 1)),
  ArrowLeft: move(() => folds.shown().get(selected)),
  ArrowRight: move(stepIn),
  Enter: () => selected && refold("toggle", selected),
  Backspace: () => selected && refold("fold", selected),
  Home: backToTop,
};
const TABLE_KEYS = {
  ArrowUp: () => go(table.beside(selected, -1) ?? selected),
  ArrowDown: () => go(table.beside(selected, 1) ?? selected),
};
const PAGE_KEYS = {
  "/": () => byId("search").select(),
  m: () => view().focus(),
  v: switchView,
  t: switchTheme,
  0: () => drawing.fit(),
  "+": () => drawing.zoom(1.25),
  "-": () => drawing.zoom(0.8),
  Escape: () => go(null),
};
const firstMatch = () => byId(isListing ? "table" : "list").querySelector("a");
const SEARCH_KEYS = {
  ArrowDown: () => firstMatch()?.focus(),
  Enter() {
    firstMatch()?.click();
    view().focus({ preventScroll: true });
  },
  Escape() {
    byId("search").value = "";
    refilter();
    view().focus({ preventScroll: true });
  },
};
const LIST_KEYS = {
  ArrowDown: (link) => link.parentNode.nextSibling?.firstChild.focus(),
  ArrowUp: (link) => (link.parentNode.previousSibling?.firstChild ?? byId("search")).focus(),
};

function onKey(event) {
  const { target, key } = event;
  const isInView = target.matches("body") || view().contains(target);
  const local = target.closest("#list li") ? LIST_KEYS : !isInView ? {} : isListing ? TABLE_KEYS : MAP_KEYS;
  const action = target.id === "search" ? SEARCH_KEYS[key] : (local[key] ?? PAGE_KEYS[key]);
  if (byId("dialog").open) return;
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  action(target);
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.onchange = () => setTheme(darkness.matches);
document.onkeydown = onKey;
window.onhashchange = () => {
  select(named());
  // On a narrow screen, what a link leads to is far from the link.
  if (!isListing) byId(byId("output").hidden ? "detail" : "output").scrollIntoView({ block: "nearest" });
};
byId("search").oninput = refilter;
byId("map").onpointerdown = () => byId("map").focus({ focusVisible: false });
byId("theme").onclick = switchTheme;
byId("view").onclick = switchView;
byId("roots").onclick = () => {
  refold("unfold", TOP);
  drawing.fit();
};
byId("board").ontoggle = () => drawing.fit();
byId("top").onclick = backToTop;
byId("fit").onclick = PAGE_KEYS[0];
byId("in").onclick = PAGE_KEYS["+"];
byId("out").onclick = PAGE_KEYS["-"];

setTheme(darkness.matches);
showBoard();
showLaws(model.pageData);
refilter();
if (location.hash) select(named());
drawing.fit();
drawing.approach(selected);
if (isServed) {
  Object.assign(byId("ticket"), { hidden: false, onclick: steering(openTicket) });
  followServer(update);
  followWork(() => drawing.keepInView(redraw));
  followRun(() => update(unmarked));
}
