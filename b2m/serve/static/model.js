// The page's data, indexed: what lies under each contract, a way down to each, and search.
"use strict";

const TOP = ""; // Stands above the roots. No contract has this name.
const OUT_OF_PLAY = new Set(["ABANDONED", "RETIRED"]);
const URGENCY = Object.fromEntries(Object.keys(STATES).map((state, rank) => [state, rank]));

class Model {
  #loose = new Map(); // What hangs under a contract without being imported by it.
  #above = new Map();
  #sizes = new Map();
  #texts;

  constructor(pageData) {
    this.pageData = pageData;
    this.contracts = new Map();
    this.tasks = new Map(pageData.frontier.map((task) => [task.name, task]));
    this.totals = Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
    for (const contract of pageData.contracts) {
      this.contracts.set(contract.name, contract);
      this.totals[contract.state] += 1;
    }
    this.#hangLoose();
    this.#descend();
    this.#weigh();
  }

  /** Whether most contracts are roots, as a backlog's tickets are. */
  isFlat() {
    const isLive = (name) => this.contracts.get(name).state !== "deprecated";
    return 2 * [...this.edges(TOP).keys()].filter(isLive).length > this.contracts.size - this.totals.deprecated;
  }

  /** The contracts right under one, each with the kind of its edge: "import", "sketch" or "loose". */
  edges(name) {
    const edges = new Map();
    this.#eachEdge(name, (child, kind) => edges.get(child) === "import" || edges.set(child, kind));
    return edges;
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
    const position = this.pageData.contracts.indexOf(this.contracts.get(name));
    const importsIt = ({ verdict, imports }) => imports?.includes(position) && !OUT_OF_PLAY.has(verdict);
    return this.pageData.contracts.filter(({ attempts }) => attempts?.some(importsIt)).map((other) => other.name);
  }

  /** The contracts in one of `states` (any, if it is empty) that hold every word. Matches by name come first. */
  find(query, states) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const holds = (text) => words.every((word) => text.includes(word));
    const rank = ({ name, title = "" }) =>
      name === words[0] ? 0 : holds(name) ? 1 : holds(title.toLowerCase()) ? 2 : 3;
    const isInStates = ({ state, isNeeded }) => !states.size || states.has(state) || (isNeeded && states.has("needed"));
    this.#texts ??= this.pageData.contracts.map(searchable);
    return this.pageData.contracts
      .filter((contract, position) => isInStates(contract) && holds(this.#texts[position]))
      .sort((a, b) => rank(a) - rank(b));
  }

  /** Edges are read off the data each time, as storing those of a large map delays its opening. */
  #eachEdge(name, visit) {
    for (const { verdict, imports = [] } of this.contracts.get(name)?.attempts ?? []) {
      if (OUT_OF_PLAY.has(verdict)) continue;
      const kind = verdict === "SKETCH_ACCEPTED" ? "sketch" : "import";
      for (const position of imports) visit(this.pageData.contracts[position].name, kind);
    }
    for (const child of this.#loose.get(name) ?? []) visit(child, "loose");
  }

  #hang(name, parent) {
    if (!this.#loose.has(parent)) this.#loose.set(parent, []);
    this.#loose.get(parent).push(name);
  }

  #hangLoose() {
    const imported = new Set();
    for (const name of this.contracts.keys()) this.#eachEdge(name, (child) => imported.add(child));
    for (const [name, contract] of this.contracts) {
      if (!imported.has(name)) this.#hang(name, name === this.pageData.under ? TOP : this.#foster(contract, imported));
    }
  }

  /** What nothing imports hangs under a neighbouring version, or else under the newest version of what it serves. */
  #foster({ name, serves, versions = [] }, imported) {
    const position = versions.indexOf(name);
    if (imported.has(versions[position - 1])) return versions[position - 1];
    const parent = versions[position + 1] ?? this.contracts.get(serves)?.versions?.at(-1) ?? serves;
    return parent !== name && this.contracts.has(parent) ? parent : TOP;
  }

  #descend() {
    const from = (start) => {
      const queue = [start];
      for (const name of queue) {
        this.#eachEdge(name, (child) => {
          if (this.#above.has(child)) return;
          this.#above.set(child, name);
          queue.push(child);
        });
      }
    };
    from(TOP);
    // A cycle has no root, so what the top does not reach becomes one.
    for (const name of this.contracts.keys()) {
      if (this.#above.has(name)) continue;
      this.#hang(name, TOP);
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
