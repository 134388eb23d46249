// An atlas, indexed: what lies under each contract, a way down to each, and search.
"use strict";

const TOP = ""; // Stands above the roots. No contract has this name.
const OUT_OF_PLAY = new Set(["ABANDONED", "RETIRED"]);
const URGENCY = Object.fromEntries(Object.keys(STATES).map((state, rank) => [state, rank]));

class Model {
  #below = new Map([[TOP, new Map()]]);
  #above = new Map();
  #texts;

  constructor(atlas) {
    this.atlas = atlas;
    this.contracts = new Map(atlas.contracts.map((contract) => [contract.name, contract]));
    this.tasks = new Map(atlas.frontier.map((task) => [task.name, task]));
    this.totals = Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
    for (const { name, state } of atlas.contracts) {
      this.totals[state] += 1;
      this.#below.set(name, new Map());
    }
    this.#connect();
  }

  /** The contracts right under one, each with the kind of its edge: "import", "sketch" or "loose". */
  edges(name) {
    return this.#below.get(name) ?? new Map();
  }

  /** The same names, most urgent first. */
  children(name) {
    const urgency = (child) => URGENCY[this.contracts.get(child).state];
    return [...this.edges(name).keys()].sort((a, b) => urgency(a) - urgency(b));
  }

  /** The next contract on a shortest way up, or TOP. */
  parent(name) {
    return this.#above.get(name);
  }

  dependents(name) {
    return [...this.contracts.keys()].filter((other) => (this.edges(other).get(name) ?? "loose") !== "loose");
  }

  /** The contracts in one of `states` (any, if it is empty) that hold every word. Matches by name come first. */
  find(query, states) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const holds = (text) => words.every((word) => text.includes(word));
    const rank = ({ name, title = "" }) => (name === words[0] ? 0 : holds(name) ? 1 : holds(title.toLowerCase()) ? 2 : 3);
    this.#texts ??= this.atlas.contracts.map(searchable);
    return this.atlas.contracts
      .filter(({ state }, position) => (!states.size || states.has(state)) && holds(this.#texts[position]))
      .sort((a, b) => rank(a) - rank(b));
  }

  #connect() {
    const { contracts, under } = this.atlas;
    const held = new Set();
    for (const { name, attempts = [] } of contracts) {
      const edges = this.edges(name);
      for (const { verdict, imports = [] } of attempts) {
        if (OUT_OF_PLAY.has(verdict)) continue;
        for (const position of imports) {
          const child = contracts[position].name;
          if (edges.get(child) !== "import") edges.set(child, verdict === "SKETCH_ACCEPTED" ? "sketch" : "import");
          held.add(child);
        }
      }
    }
    // What nothing imports hangs under its previous version, or else under the contract that it serves.
    const loose = contracts.filter(({ name }) => !held.has(name));
    const roots = [];
    for (const { name, serves, versions = [] } of loose) {
      const previous = versions[versions.indexOf(name) - 1];
      const parent = held.has(previous) ? previous : serves;
      if (name !== under && parent !== name && this.contracts.has(parent)) this.edges(parent).set(name, "loose");
      else roots.push(name);
    }
    this.#descend(roots);
    // A cycle has no root, so any of its members becomes one.
    for (const { name } of [...loose, ...contracts]) if (!this.#above.has(name)) this.#descend([name]);
  }

  #descend(roots) {
    for (const root of roots) {
      this.edges(TOP).set(root, "loose");
      this.#above.set(root, TOP);
    }
    const queue = [...roots];
    for (const name of queue) {
      for (const child of this.edges(name).keys()) {
        if (this.#above.has(child)) continue;
        this.#above.set(child, name);
        queue.push(child);
      }
    }
  }
}

function searchable({ name, title, interface: statement, description, criteria = [], attempts = [], state, why }) {
  const tried = attempts.flatMap(({ notes, dead_end }) => [notes, dead_end?.reason]);
  return [name, title, statement, description, ...criteria, ...tried, state === "deprecated" ? why : ""].join(" ").toLowerCase();
}
