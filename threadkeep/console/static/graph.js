// Draws a graph as dagre lays it out, from top to bottom.

import { h } from "./dom.js";

const [HEIGHT, LETTER, PADDING] = [32, 7.3, 28];
const [LEAST_ZOOM, LEGIBLE_ZOOM, MOST_ZOOM, ZOOM_STEP] = [0.1, 0.75, 3, 1.25];
const LABELS = new Map([
  ["__start__", "start"],
  ["__end__", "end"],
  ["__any__", "any node"],
]);

const labelOf = (name) => LABELS.get(name) ?? name;

/** Nodes go by their number, since dagre keeps them as the keys of a plain object. */
async function laidOut({ nodes, edges }) {
  const { Graph, layout } = await import("./dagre.esm.js");
  const graph = new Graph({ multigraph: true }).setGraph({ nodesep: 22, ranksep: 42, marginx: 8, marginy: 8 });
  const numbers = new Map(nodes.map(({ name }, at) => [name, `n${at}`]));
  for (const node of nodes)
    graph.setNode(numbers.get(node.name), {
      node,
      width: labelOf(node.name).length * LETTER + PADDING,
      height: HEIGHT,
    });
  edges.forEach((edge, at) => {
    const room =
      edge.label && edge.label !== edge.target ? { width: edge.label.length * LETTER, height: 14, labelpos: "c" } : {};
    graph.setEdge(numbers.get(edge.source), numbers.get(edge.target), { edge, ...room }, `e${at}`);
  });
  layout(graph);
  return {
    ...graph.graph(),
    boxes: graph.nodes().map((id) => graph.node(id)),
    lines: graph.edges().map((id) => graph.edge(id)),
  };
}

function boxView({ node: { name, tools, graph }, x, y, width }) {
  const holds = [
    ...tools.map((tool) => tool.name + (tool.approval ? " (needs approval)" : "")),
    ...(graph ? ["A subgraph"] : []),
  ];
  return h(
    "g.node",
    { "data-name": name, transform: `translate(${x} ${y})` },
    h("title", [labelOf(name), ...holds].join("\n")),
    h("rect", { x: -width / 2, y: -HEIGHT / 2, width, height: HEIGHT, rx: LABELS.has(name) ? HEIGHT / 2 : 6 }),
    h("text", labelOf(name)),
  );
}

/** A curve that rounds off each of the corners between the points. */
function lineView({ edge, points, x, y, width }) {
  const [first, ...rest] = points;
  const bends = rest.slice(0, -1).map((point, at) => {
    const next = rest[at + 1];
    return `Q${point.x},${point.y} ${(point.x + next.x) / 2},${(point.y + next.y) / 2}`;
  });
  const d = `M${first.x},${first.y} ${bends.join(" ")} L${rest.at(-1).x},${rest.at(-1).y}`;
  return [
    h(edge.conditional ? "path.edge.sometimes" : "path.edge", { d }),
    width > 0 && h("text.edge-label", { x, y }, edge.label),
  ];
}

/** `mark(names, failed)` shows where the run is. A `zoomable` one is sized by `shown()`, once it is on the page. */
export async function graphView(drawing, { zoomable }) {
  const { width, height, boxes, lines } = await laidOut(drawing);
  const nodes = boxes.map(boxView);
  const tip = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" };
  const arrow = h("marker", tip, h("path", { d: "M0,0 8,4 0,8z" }));
  const svg = h(
    "svg.graph",
    { viewBox: `0 0 ${width} ${height}`, width, role: "img" },
    arrow,
    lines.map(lineView),
    nodes,
  );
  function mark(names, failed) {
    for (const node of nodes) node.classList.toggle("current", names.includes(node.dataset.name));
    svg.classList.toggle("failed", failed);
    svg.ariaLabel = `The graph${names.length ? `, now at ${names.map(labelOf).join(", ")}` : ""}`;
  }
  return { mark, ...(zoomable ? zooming(svg, width, height) : { element: svg }) };
}

function zooming(svg, width, height) {
  const canvas = h("div.canvas", { tabindex: 0, onwheel, onpointermove }, svg);
  let scale = 1;

  /** What is in the middle stays there. */
  function zoom(wanted) {
    const middle = [
      (canvas.scrollLeft + canvas.clientWidth / 2) / canvas.scrollWidth,
      (canvas.scrollTop + canvas.clientHeight / 2) / canvas.scrollHeight,
    ];
    scale = Math.min(Math.max(wanted, LEAST_ZOOM), MOST_ZOOM);
    svg.setAttribute("width", width * scale);
    canvas.scrollTo(
      middle[0] * canvas.scrollWidth - canvas.clientWidth / 2,
      middle[1] * canvas.scrollHeight - canvas.clientHeight / 2,
    );
  }

  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(scale * Math.exp(-event.deltaY / 400));
  }

  function onpointermove({ pointerType, buttons, movementX, movementY }) {
    if (pointerType === "mouse" && buttons === 1) canvas.scrollBy(-movementX, -movementY);
  }

  const fitting = () => Math.min((canvas.clientWidth - 24) / width, (canvas.clientHeight - 24) / height, ZOOM_STEP);
  const button = (text, label, onclick) => h("button.small", { "aria-label": label, onclick }, text);
  const buttons = [
    button("−", "Zoom out", () => zoom(scale / ZOOM_STEP)),
    button("+", "Zoom in", () => zoom(scale * ZOOM_STEP)),
    button("Fit", "Fit", () => zoom(fitting())),
  ];
  return {
    element: h("div.zoomable", canvas, h("div.buttons", buttons)),
    shown: () => zoom(Math.max(fitting(), LEGIBLE_ZOOM)),
  };
}
