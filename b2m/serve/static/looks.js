// How cards and edges look. The colours are those of style.css, in the current theme.
"use strict";

const CARD = {
  height: 28, line: 15, narrowest: 100, widest: 280, padding: 52, clock: 44,
  font: "Helvetica Neue, Arial, sans-serif",
};

function stylesheet() {
  const states = Object.keys(STATES).map((state) => [
    `.card.${state}`,
    { "background-color": colour(`${state}-fill`), "border-color": colour(state), "background-image": ICONS[state] },
  ]);
  const line = (name) => ({ "line-color": colour(name), "target-arrow-color": colour(name) });
  const rules = {
    node: {
      label: "data(label)", width: "data(width)", shape: "round-rectangle", color: colour("ink"),
      "text-valign": "center", "font-family": CARD.font, "border-width": 1,
    },
    ".card": {
      height: "data(height)", "font-size": 13, "text-wrap": "wrap", "text-justification": "left",
      "text-halign": "right", "text-margin-x": (card) => 30 - card.data("width"), "line-height": CARD.line / 13,
      "background-width": 15, "background-height": 15, "background-position-x": 8,
    },
    ...Object.fromEntries(states),
    ".frontier, .failed, .needed, .working, .checking": { "font-weight": "bold", "border-width": 2 },
    ".deprecated": { color: colour("soft"), "border-style": "dashed" },
    ".card.done.unread": { "background-color": colour("panel") },
    ".unread": { "border-style": "dashed", "border-width": 2 },
    ".card.selected": { "outline-width": 2.5, "outline-offset": 2, "outline-color": colour("accent") },
    ".knob": {
      height: 18, "font-size": 11, "z-index": 1, "background-color": colour("panel"), "border-color": colour("edge"),
    },
    ".clock": {
      height: 18, "font-size": 11, "z-index": 1, "background-opacity": 0, "border-width": 0, events: "no",
    },
    ".faded": { opacity: 0.25 },
    edge: {
      ...line("edge"), width: 1.3, events: "no", "target-arrow-shape": "triangle", "arrow-scale": 0.7,
      "source-endpoint": "50% 0", "target-endpoint": "-50% 0",
    },
    "edge[along]": {
      "curve-style": "unbundled-bezier", "edge-distances": "node-position",
      "control-point-weights": "data(along)", "control-point-distances": "data(across)",
    },
    ".sketch": { ...line("open"), "line-style": "dashed", "line-dash-pattern": [6, 4] },
    ".loose": { "line-style": "dotted", "target-arrow-shape": "none" },
    ".spare": { display: "none", opacity: 0.5 },
    "edge.selected": { ...line("accent"), display: "element", width: 1.8, "z-index": 1 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}
