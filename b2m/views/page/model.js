// An atlas, indexed: what lies under each contract, a way down to each, and search.
"use strict";

const TOP = ""; // Stands above the roots. No contract has this name.
const OUT_OF_PLAY = new Set(["ABANDONED", "RETIRED"]);
const URGENCY = Object.fromEntries(Object.keys(STATES).map((state, rank) => [state, rank]));

class Model {
  #below = new Map([[TOP, new Map()]]);
  #above = new Map();
  #sizes = new Map();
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
    this.#descend();
    this.#weigh();
  }

  /** The contracts right under one, each with the kind of its edge: "import", "sketch" or "loose". */
  edges(name) {
    return this.#below.get(name) ?? new Map();
  }

  /** The same names: those that hold the most first, and then the most urgent. */
  children(name) {
    const urgency = (child) => URGENCY[this.contracts.get(child).state];
    const size = (child) => this.#sizes.get(child);
    return [...this.edges(name).keys()].sort((a, b) => size(b) - size(a) || urgency(a) - urgency(b));
  }

  /** The next contract on a shortest way up, or TOP. */
  parent(name) {
    return this.#above.get(name);
  }

  /** How many steps down from the top a contract lies. */
  depth(name) {
    let steps = 0;
    for (let step = name; step !== TOP; step = this.parent(step)) steps += 1;
    return steps;
  }

  dependents(name) {
    return [...this.contracts.keys()].filter((other) => (this.edges(other).get(name) ?? "loose") !== "loose");
  }

  /** The contracts in one of `states` (any, if it is empty) that hold every word. Matches by name come first. */
  find(query, states) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const holds = (text) => words.every((word) => text.includes(word));
    const rank = ({ name, title = "" }) =>
      name === words[0] ? 0 : holds(name) ? 1 : holds(title.toLowerCase()) ? 2 : 3;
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
    for (const contract of contracts) {
      if (held.has(contract.name)) continue;
      const parent = contract.name === under ? TOP : this.#foster(contract, held);
      this.edges(parent).set(contract.name, "loose");
    }
  }

  /** What nothing imports hangs under a neighbouring version, or else under the newest version of what it serves. */
  #foster({ name, serves, versions = [] }, held) {
    const position = versions.indexOf(name);
    if (held.has(versions[position - 1])) return versions[position - 1];
    const parent = versions[position + 1] ?? this.contracts.get(serves)?.versions?.at(-1) ?? serves;
    return parent !== name && this.contracts.has(parent) ? parent : TOP;
  }

  #descend() {
    const from = (start) => {
      const queue = [start];
      for (const name of queue) {
        for (const child of this.edges(name).keys()) {
          if (this.#above.has(child)) continue;
          this.#above.set(child, name);
          queue.push(child);
        }
      }
    };
    from(TOP);
    // A cycle has no root, so what the top does not reach becomes one.
    for (const name of this.contracts.keys()) {
      if (this.#above.has(name)) continue;
      this.edges(TOP).set(name, "loose");
      this.#above.set(name, TOP);
      from(name);
    }
  }

  /** Count each contract once, under every contract on its way up. */
  #weigh() {
    for (const [name, parent] of [...this.#above].reverse()) {
      this.#sizes.set(name, (this.#sizes.get(name) ?? 0) + 1);
      this.#sizes.set(parent, (this.#sizes.get(parent) ?? 0) + this.#sizes.get(name));
    }
  }
}

function searchable({ name, title, interface: statement, description, criteria = [], attempts = [], state, why }) {
  const tried = attempts.flatMap(({ notes, dead_end }) => [notes, dead_end?.reason]);
  const retired = state === "deprecated" ? why : "";
  return [name, title, statement, description, ...criteria, ...tried, retired].join(" ").toLowerCase();
}
