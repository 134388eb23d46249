// The contracts as a table. A backlog is a list, and a drawing of it would only cut its titles short.
"use strict";

const MOST_ROWS = 200;
const DRAFTS = { trusted: [0, () => chip("frontier", "Unread draft")], reviewed: [1, () => "Draft read"] };
const LARGEST_FIRST = new Set(["Lines", "Cost"]);

/** For each heading, a row's rank and a function that builds its cell. Only the rows on show are built. */
const COLUMNS = {
  Status: ({ state }) => [URGENCY[state], () => [icon(state, ""), STATES[state].label]],
  Ticket: (contract) => [contract.title || contract.name, () => ticketCell(contract)],
  Draft: ({ drafted }) => DRAFTS[drafted],
  Challenge: ({ state }, { checked, challenge }) => state === "done" && checked && challengeCell(challenge),
  Lines: (_, { commits }) => {
    const [added, removed] = linesChanged(commits);
    return added + removed && [added + removed, () => tally(commits)];
  },
  Cost: (_, { usage }) => usage?.calls && usage.cost_usd !== null && [usage.cost_usd, () => costWords(usage)],
  "Pull request": (_, { pull }) => pull && [pull.number ?? 0, () => pullLink(pull)],
};

function rowOf(contract) {
  const cells = Object.entries(COLUMNS).map(([heading, cell]) => [heading, cell(contract, workOn(contract.name))]);
  return { name: contract.name, ...Object.fromEntries(cells) };
}

function ticketCell({ name, title, serves, messages = [] }) {
  const waiting = new Set(messages.filter(({ waits }) => waits).map(({ kind }) => kind));
  return [
    h("a", { href: address(name) }, title || name),
    [...waiting].map((kind) => [" ", chip("needed", `${MESSAGES[kind].label} waits`)]),
    h("small", {}, [title && name, serves && `part of ${serves}`].filter(Boolean).join(" · ")),
  ];
}

function challengeCell(challenge) {
  if (!challenge) return [1, () => h("span.soft", {}, "Not challenged")];
  const { mended, unmended, unshown, questions } = challenge;
  if (unmended) return [0, () => chip("failed", `${counted(unmended, "fault")} left`)];
  if (unshown) return [2, () => chip("frontier", `${counted(unshown, "claim")} not shown`)];
  if (questions) return [3, () => chip("frontier", counted(questions, "question"))];
  return mended ? [4, () => `${counted(mended, "fault")} mended`] : [5, () => "No fault found"];
}

class Table {
  #order = { heading: "Status", direction: 1 };
  #most = MOST_ROWS;
  #collator = new Intl.Collator(undefined, { numeric: true });

  constructor(container, { onSelect }) {
    Object.assign(this, { container, onSelect });
  }

  /** A column that is empty for every contract is left out. */
  draw(contracts, selected) {
    const rows = contracts.map(rowOf).sort((a, b) => this.#compare(a, b));
    this.names = rows.map(({ name }) => name);
    this.#most = Math.max(this.#most, this.names.indexOf(selected) + 1);
    const headings = Object.keys(COLUMNS).filter((heading) => rows.some((row) => row[heading]));
    const redrawing = (change) => () => (change(), this.draw(contracts, selected));
    const cell = (tag, heading) => `${tag}.${heading.split(" ")[0].toLowerCase()}`;
    const head = (heading) => {
      const sign = heading === this.#order.heading ? this.#order.direction : 0;
      const direction = -sign || (LARGEST_FIRST.has(heading) ? -1 : 1);
      const onclick = redrawing(() => (this.#order = { heading, direction }));
      const ariaSort = ["descending", null, "ascending"][sign + 1];
      return h(cell("th", heading), { ariaSort }, h("button", { onclick }, heading));
    };
    const line = (row) => {
      const onclick = ({ target }) => target.closest("a") || this.onSelect(row.name);
      return h("tr", { ariaCurrent: row.name === selected, onclick },
        headings.map((heading) => h(cell("td", heading), {}, row[heading] && row[heading][1]())));
    };
    const rest = rows.length - this.#most;
    fill(this.container,
      h("table", {},
        h("thead", {}, h("tr", {}, headings.map(head))),
        h("tbody", {}, rows.slice(0, this.#most).map(line))),
      rest > 0 && h("button", { onclick: redrawing(() => (this.#most += MOST_ROWS)) }, `${figure(rest)} more`),
      !rows.length && h("p.soft", {}, "No contract matches."));
  }

  /** The row above (-1) or below (1). */
  beside(name, direction) {
    return this.names[this.names.indexOf(name) + direction];
  }

  approach() {
    this.container.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  /** An empty cell comes last, whichever way the column runs. */
  #compare(a, b) {
    const { heading, direction } = this.#order;
    if (!(a[heading] && b[heading])) return Boolean(b[heading]) - Boolean(a[heading]);
    const [one, other] = [a[heading][0], b[heading][0]];
    return direction * (typeof one === "string" ? this.#collator.compare(one, other) : one - other);
  }
}
