// The course of an edge: a curve across each gap between columns, and a free lane through each column that it passes.
"use strict";

const BEND = 24;
const CLEARANCE = 5; // From a card to an edge that passes it.

function routeEdges(cards, edges) {
  const place = (card) => ({ ...card.position(), half: card.data("height") / 2 + CLEARANCE });
  const columns = Map.groupBy(cards.map(place), ({ x }) => Math.round(x));
  for (const edge of edges) {
    const [from, to] = [edge.source().position(), edge.target().position()];
    const reach = edge.source().data("width") / 2 + BEND;
    const passed = [...columns.keys()].filter((x) => x > from.x + 1 && x < to.x - 1).sort((a, b) => a - b);
    const points = [{ x: from.x + reach, y: from.y }];
    for (const x of passed) {
      const y = freeLane(columns.get(x), points.at(-1).y, to.y);
      for (const offset of [-reach, BEND - reach, reach - BEND, reach]) points.push({ x: x + offset, y });
    }
    points.push({ x: to.x - reach, y: to.y });
    edge.data(alongAndAcross(points, from, to));
  }
}

/** The height at which no card of a column is in the way, with the least detour. */
function freeLane(column, from, to) {
  const lanes = [from, to, ...column.flatMap(({ y, half }) => [y - half, y + half])];
  const isFree = (lane) => column.every(({ y, half }) => Math.abs(y - lane) > half - 0.5);
  const detour = (lane) => Math.abs(lane - from) + Math.abs(lane - to);
  return lanes.filter(isFree).reduce((best, lane) => (detour(lane) < detour(best) - 0.5 ? lane : best));
}

/** Cytoscape wants control points as a share of the straight line between two nodes, and a distance from it. */
function alongAndAcross(points, from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  return {
    along: points.map(({ x, y }) => ((x - from.x) * dx + (y - from.y) * dy) / length ** 2),
    across: points.map(({ x, y }) => ((y - from.y) * dx - (x - from.x) * dy) / length),
  };
}
