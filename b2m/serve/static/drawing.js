// The contracts on show, as cards that run from the root on the left to what it imports on the right.
"use strict";

const TANGLE = 45; // Beyond this many, or on a folded map, further ways to a contract show only on selection.
const LEGIBLE = 0.6; // The smallest zoom at which names can be read.

class Drawing {
  #shape = null;
  #isMoved = false; // Whether the reader has chosen a view since the map was last fitted to the window.
  #ruler = Object.assign(h("canvas", {}).getContext("2d"), { font: `bold 13px ${CARD.font}` });

  constructor(container, { onSelect, onToggle }) {
    const cy = cytoscape({ container, minZoom: 0.05, maxZoom: 2.5, autoungrabify: true, autounselectify: true });
    this.cy = cy;
    cy.on("tap", ({ target }) => target === cy && onSelect(null));
    cy.on("tap", ".card", ({ target }) => onSelect(target.id()));
    cy.on("dbltap", ".card", ({ target }) => onToggle(target.id()));
    cy.on("tap", ".knob", ({ target }) => onToggle(target.data("owner")));
    cy.on("dragpan scrollzoom pinchzoom", () => (this.#isMoved = true));
    cy.on("mouseover", "node", ({ target }) => hint(target.data("hint"), "pointer"));
    cy.on("mouseout", "node", () => hint("", ""));
    const hint = (title, cursor) => Object.assign(container, { title, style: `cursor: ${cursor}` });
  }

  card(name) {
    return this.cy.getElementById(name ?? TOP);
  }

  /** `matches` is a set of names, or null for all. The contract `anchor` stays where it is on the screen. */
  draw(folds, { selected, matches, anchor }) {
    const { cy } = this;
    const shown = folds.shown();
    const places = new Map(cy.nodes(".card").map((card) => [card.id(), { ...card.position() }]));
    const cards = this.#cards(folds.model, shown, places);
    const edges = edgesAmong(folds.model, shown);
    const ids = (elements) => elements.map(({ data }) => data.id).sort();
    const shape = JSON.stringify([ids(cards), ids(edges), cards[0]?.data.width]);
    cy.elements().remove();
    cy.add([...cards, ...edges.toReversed()]); // dagre puts the last edge on top.
    if (shape !== this.#shape) this.#arrange(places, [anchor, selected, ...shown.keys()]);
    this.#shape = shape;
    this.card(selected).addClass("selected").connectedEdges().addClass("selected");
    routeEdges(cy.nodes(), cy.edges(".selected").union(cy.edges().not(".spare")));
    cy.add(cy.nodes().map((card) => knob(card, folds, shown, card.id() === selected)).filter(Boolean));
    cy.add(cy.nodes(".card[since]").map(clock));
    const isFaded = (name) => name !== selected && !matches.has(name);
    if (matches) cy.nodes().filter((node) => isFaded(node.data("owner") ?? node.id())).addClass("faded");
  }

  /** Call `redraw`, and make room for what it adds, unless the reader is looking at a part of the map. */
  keepInView(redraw) {
    const [shape, height, wasEmpty] = [this.#shape, this.cy.height(), this.cy.nodes().empty()];
    const showsAll = !this.#isMoved || this.#isInView(this.cy.nodes());
    redraw();
    if (this.cy.container().clientHeight !== height) this.cy.resize();
    const hasChanged = shape !== this.#shape || height !== this.cy.height();
    if (wasEmpty || (showsAll && hasChanged && !this.#isInView(this.cy.nodes()))) this.fit();
  }

  fit() {
    this.#isMoved = false;
    this.cy.resize().fit(28);
    if (this.cy.zoom() > 1.35) this.cy.zoom(1.35).center();
  }

  zoom(factor) {
    const { cy } = this;
    this.#isMoved = true;
    cy.zoom({ level: cy.zoom() * factor, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  }

  /** Bring a contract and its children into view, if they are not. */
  approach(name) {
    const { cy } = this;
    const card = this.card(name);
    const family = card.union(card.outgoers("edge").not(".spare").targets());
    cy.resize();
    if (card.empty() || (this.#isInView(family) && cy.zoom() >= LEGIBLE)) return;
    this.fit();
    if (cy.zoom() >= LEGIBLE) return;
    cy.zoom(0.9).center(family);
    if (!this.#isInView(card)) cy.center(card);
    this.#isMoved = true;
  }

  /** The nearest contract above (-1) or below (1) in the same column. */
  beside(name, direction) {
    const { x, y } = this.card(name).position();
    const distance = (card) => (card.position("y") - y) * direction;
    const column = this.cy.nodes(".card").filter((card) => Math.abs(card.position("x") - x) < 1 && distance(card) > 0);
    return column.min(distance).ele?.id();
  }

  /** Bring the time on each card that is at work up to date. */
  tick(words) {
    for (const node of this.cy.nodes(".clock")) {
      const label = words(node.data());
      if (label !== node.data("label")) node.data({ label });
    }
  }

  restyle() {
    this.cy.style(stylesheet());
  }

  #isInView(elements) {
    const { x1, y1, x2, y2 } = elements.renderedBoundingBox();
    return x1 >= 0 && y1 >= 0 && x2 <= this.cy.width() && y2 <= this.cy.height();
  }

  #cards(model, shown, places) {
    // Every card has room for any agent of the run, so that the map stays still as work starts and ends.
    const agents = new Set(run.attempts.map(({ agent = "" }) => agent));
    const room = run.run ? CARD.clock + Math.max(0, ...[...agents].map((agent) => 6 * agent.length)) : 0;
    const measure = (text) => this.#ruler.measureText(text).width + CARD.padding + Math.max(0, room - 10);
    const width = Math.min(CARD.widest + room, Math.max(CARD.narrowest, ...[...shown.keys()].map(measure)));
    return [...shown.keys()].map((id) => {
      const { state, since, agent, drafted, title = "" } = model.contracts.get(id);
      const lines = wrapped(id, (line) => measure(line) <= width);
      const [label, height] = [lines.join("\n"), CARD.height + CARD.line * (lines.length - 1)];
      const classes = ["card", state, ...(drafted === "trusted" ? ["unread"] : [])];
      const hint = `${id}: ${STATES[state].label}\n${title}`;
      const position = { x: 0, y: 0, ...places.get(id) };
      return { data: { id, label, width, height, hint, since, agent, room }, classes, position };
    });
  }

  #arrange(places, anchors) {
    const { cy } = this;
    const options = { name: "dagre", rankDir: "LR", nodeSep: 10, edgeSep: 14, rankSep: 70, fit: false };
    cy.elements().not(".spare").layout(options).run();
    const anchor = anchors.find((name) => places.has(name) && this.card(name).nonempty());
    if (!anchor) return;
    const [was, is] = [places.get(anchor), this.card(anchor).position()];
    cy.panBy({ x: (was.x - is.x) * cy.zoom(), y: (was.y - is.y) * cy.zoom() });
  }
}

/** A name as lines that each `fit`. Any word of it may be the one that tells it from another, so none is cut. */
function wrapped(name, fits) {
  const words = name.split(/(?<=[-_.])/).flatMap((word) => (fits(word) ? word : [...word]));
  const lines = [""];
  for (const word of words) lines.push(fits(lines.at(-1) + word) ? lines.pop() + word : word);
  return lines;
}

function edgesAmong(model, shown) {
  const edges = [...shown.keys()].flatMap((source) =>
    [...model.edges(source)]
      .filter(([target]) => shown.has(target))
      .map(([target, kind]) => ({ data: { id: `${source} ${target}`, source, target }, classes: [kind] })),
  );
  const crossing = edges.filter(({ data }) => shown.get(data.target) !== data.source);
  if (crossing.length > TANGLE || shown.size < model.contracts.size) {
    for (const edge of crossing) edge.classes.push("spare");
  }
  return edges;
}

/** The button on a card's edge: how many children it hides, or on the selected card a way to fold them. */
function knob(card, folds, shown, isSelected) {
  const owner = card.id();
  const hidden = folds.hidden(owner, shown).length;
  if (!hidden && !(isSelected && folds.isUnfolded(owner))) return null;
  const [label, hint] = hidden ? [`+${figure(hidden)}`, "Unfold"] : ["−", "Fold"];
  const width = 12 + 6.5 * label.length;
  const position = { x: card.position("x") + card.data("width") / 2 + width / 2 - 7, y: card.position("y") };
  return { data: { id: `${owner} knob`, owner, label, width, hint }, classes: ["knob"], position };
}

/** The place on a card for who is at work on it, and for how long. */
function clock(card) {
  const { id: owner, since, agent, room: width } = card.data();
  const position = { x: card.position("x") + (card.data("width") - width) / 2 - 4, y: card.position("y") };
  return { data: { id: `${owner} clock`, owner, since, agent, width, label: "" }, classes: ["clock"], position };
}
