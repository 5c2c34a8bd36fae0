// Draws a graph from top to bottom. An edge that goes back, or past a row, bends round the side.

import { h } from "./dom.js";

const [WIDTH, HEIGHT, GAP, ROW, BEND] = [112, 32, 20, 72, 34];
const LABELS = new Map([["__start__", "start"], ["__end__", "end"], ["__any__", "any node"]]);

/** Each node's row: the length of the longest way to it, leaving out the edges that close a loop. */
function rowsOf({ nodes, edges }) {
  const leaving = Map.groupBy(edges, (edge) => edge.source);
  const [order, seen] = [[], new Set()];
  function visit(name) {
    if (seen.has(name)) return;
    seen.add(name);
    for (const { target } of leaving.get(name) ?? []) visit(target);
    order.unshift(name);
  }
  for (const { name } of nodes) visit(name);
  const depth = new Map();
  const done = new Set();
  for (const name of order) {
    done.add(name);
    if (!depth.has(name)) depth.set(name, 0);
    for (const { target } of leaving.get(name) ?? []) {
      if (!done.has(target)) depth.set(target, Math.max(depth.get(target) ?? 0, depth.get(name) + 1));
    }
  }
  return Object.values(Object.groupBy(nodes, (node) => depth.get(node.name)));
}

function curve(from, to, middle) {
  if (to.y - from.y === ROW) {
    const [top, bottom] = [from.y + HEIGHT / 2, to.y - HEIGHT / 2 - 2];
    return `M${from.x},${top} C${from.x},${top + 20} ${to.x},${bottom - 20} ${to.x},${bottom}`;
  }
  const side = Math.sign(from.x + to.x - 2 * middle) || (to.y > from.y ? 1 : -1);
  const [start, end] = [from.x + (side * WIDTH) / 2, to.x + side * (WIDTH / 2 + 2)];
  const out = side * (Math.max(side * start, side * end) + BEND);
  const loop = from === to ? 8 : 0;
  return `M${start},${from.y + loop} C${out},${from.y + 2 * loop} ${out},${to.y - 2 * loop} ${end},${to.y - loop}`;
}

/** `mark(names)` shows where the run is. */
export function graphView(drawing) {
  const rows = rowsOf(drawing);
  const width = Math.max(...rows.map((row) => row.length)) * (WIDTH + GAP) + 2 * BEND;
  const height = (rows.length - 1) * ROW + HEIGHT + 8;
  const places = new Map();
  const boxes = rows.flatMap((row, depth) =>
    row.map(({ name, tools, graph }, at) => {
      const [x, y] = [width / 2 + (at - (row.length - 1) / 2) * (WIDTH + GAP), depth * ROW + HEIGHT / 2 + 4];
      places.set(name, { x, y });
      const label = LABELS.get(name) ?? name;
      const holds = [...tools.map((tool) => tool.name + (tool.approval ? " (needs approval)" : "")), ...(graph ? ["A subgraph"] : [])];
      return h(
        "g.node",
        { "data-name": name, transform: `translate(${x} ${y})` },
        h("title", [label, ...holds].join("\n")),
        h("rect", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx: LABELS.has(name) ? HEIGHT / 2 : 6 }),
        h("text", label.length > 14 ? `${label.slice(0, 13)}…` : label),
      );
    }),
  );
  const lines = drawing.edges.map(({ source, target, conditional, label }) =>
    h(conditional ? "path.edge.sometimes" : "path.edge", { d: curve(places.get(source), places.get(target), width / 2) }, label && h("title", label)),
  );
  const arrow = h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, h("path", { d: "M0,0 8,4 0,8z" }));
  const element = h("svg.graph", { viewBox: `0 0 ${width} ${height}`, width, role: "img" }, arrow, lines, boxes);
  function mark(names) {
    for (const box of boxes) box.classList.toggle("current", names.includes(box.dataset.name));
    element.ariaLabel = `The graph${names.length ? `, now at ${names.map((name) => LABELS.get(name) ?? name).join(", ")}` : ""}`;
  }
  return { element, mark };
}
