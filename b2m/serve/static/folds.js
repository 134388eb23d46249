// Which contracts are on show. Layout is slow beyond a few hundred, so a large map opens on its top levels.
"use strict";

const SMALL_MAP = 48; // Up to this many contracts, all are shown.
const SMALL_UNDER_BOARD = 22; // The same where a run's board has taken a part of the height.
const OPENING = { rows: 19, widths: [4, 5, 3, 2], tasks: 4, depth: 6 };
const NEIGHBOURS = 6;
const STEP = 20; // How many more children one unfolding shows.

class Folds {
  #opened = new Map(); // For each unfolded contract, the children that it shows.

  constructor(model) {
    this.model = model;
    if (model.contracts.size > (run.run ? SMALL_UNDER_BOARD : SMALL_MAP)) this.#openTopLevels();
    else for (const name of [TOP, ...model.contracts.keys()]) this.unfold(name, Infinity);
  }

  /** Each contract on show, with the one that it was first reached from. */
  shown() {
    const shown = new Map([[TOP, null]]);
    for (const name of shown.keys()) {
      for (const child of this.#opened.get(name) ?? []) if (!shown.has(child)) shown.set(child, name);
    }
    shown.delete(TOP);
    return shown;
  }

  hidden(name, shown = this.shown()) {
    return this.model.children(name).filter((child) => !shown.has(child));
  }

  isUnfolded(name) {
    return this.#opened.get(name)?.size > 0;
  }

  unfold(name, count = STEP) {
    const children = count === Infinity ? this.model.children(name) : this.hidden(name).slice(0, count);
    this.#show(name, children);
  }

  fold(name) {
    this.#opened.delete(name);
  }

  toggle(name) {
    if (this.hidden(name).length) this.unfold(name);
    else this.fold(name);
  }

  /** Unfold just the way down to a contract. */
  reveal(name) {
    const shown = this.shown();
    for (let step = name; step !== TOP && !shown.has(step); step = this.model.parent(step)) {
      this.#show(this.model.parent(step), [step]);
    }
  }

  /** Bring a hidden contract on show, with a few of its siblings and children around it. */
  visit(name) {
    if (this.shown().has(name)) return;
    this.reveal(name);
    this.unfold(this.model.parent(name), NEIGHBOURS);
    this.unfold(name, NEIGHBOURS);
  }

  /** Go on with a newer model. What hid nothing before shows its new children too. */
  follow(model) {
    const before = this.shown();
    const whole = new Set([TOP, ...before.keys()].filter((name) => !this.hidden(name, before).length));
    const known = this.model.contracts;
    this.model = model;
    for (const [name, children] of this.#opened) {
      const edges = model.edges(name);
      for (const child of children) if (!edges.has(child)) children.delete(child);
    }
    for (const name of before.keys()) if (model.contracts.has(name)) this.reveal(name);
    for (const name of whole) {
      this.unfold(name);
      if (whole.size > SMALL_MAP) continue;
      for (const child of this.#opened.get(name)) if (!known.has(child)) whole.add(child);
    }
  }

  #show(name, children) {
    this.#opened.set(name, new Set([...(this.#opened.get(name) ?? []), ...children]));
  }

  /** The way to the best work that is near the top, and then the largest subtrees, as far as a screen holds them. */
  #openTopLevels() {
    const { model } = this;
    const near = model.pageData.frontier.filter(({ name }) => model.depth(name) <= OPENING.depth);
    for (const { name } of near.slice(0, OPENING.tasks)) this.reveal(name);
    const rows = () => [...this.shown().keys()].filter((name) => !this.isUnfolded(name)).length;
    let level = [TOP];
    for (const width of OPENING.widths) {
      for (const name of level) this.unfold(name, Math.max(0, Math.min(width, OPENING.rows - rows())));
      level = level.flatMap((name) => model.children(name).filter((child) => this.#opened.get(name).has(child)));
    }
  }
}
