// Which contracts are on show. Layout is slow beyond a few hundred, so a large map opens on its top levels.
"use strict";

const SMALL_MAP = 40; // Up to this many contracts, all are shown.
const OPENING = { rows: 22, levels: 4 };
const STEP = 20; // How many more children one unfolding shows.

class Folds {
  #opened = new Map(); // For each unfolded contract, the children that it shows.

  constructor(model) {
    this.model = model;
    if (model.contracts.size > SMALL_MAP) this.#openTopLevels();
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

  /** Go on with a newer model. What hid nothing before shows its new children too. */
  follow(model) {
    const before = this.shown();
    const whole = new Set([TOP, ...before.keys()].filter((name) => !this.hidden(name, before).length));
    const known = this.model.contracts;
    this.model = model;
    for (const [name, children] of this.#opened) {
      for (const child of children) if (!model.edges(name).has(child)) children.delete(child);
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

  #openTopLevels() {
    let level = [TOP];
    let rows = 1;
    for (let depth = 0; depth < OPENING.levels; depth += 1) {
      // The rows that are left are shared out over the level. A third is kept for the next one.
      const parents = level.filter((name) => this.hidden(name).length);
      const share = Math.ceil(((OPENING.rows - rows) * 2) / 3 / parents.length) + 1;
      for (const name of parents) {
        const children = this.hidden(name).slice(0, Math.min(share, OPENING.rows - rows + 1));
        if (rows >= OPENING.rows) return;
        this.#show(name, children);
        rows += Math.max(0, children.length - 1);
      }
      level = level.flatMap((name) => [...(this.#opened.get(name) ?? [])]);
    }
  }
}
