// Term graph layout: the term of highest weighted degree is the hub, and the rest are on a ring around it,
// each next to the term with which it co-occurs most.

const GRAPH_LAYOUT = { width: 400, height: 230, radiusX: 108, radiusY: 88, maxTerms: 13, maxLabelLength: 13 };

function renderTermGraph(links) {
  const weightedDegrees = new Map();
  for (const { first, second, count } of links) {
    for (const term of [first, second]) weightedDegrees.set(term, (weightedDegrees.get(term) ?? 0) + count);
  }
  const [hub, ...ringTerms] = [...weightedDegrees.keys()]
    .sort((a, b) => weightedDegrees.get(b) - weightedDegrees.get(a))
    .slice(0, GRAPH_LAYOUT.maxTerms);
  const positions = new Map([[hub, { x: 0, y: 0, angle: Math.PI / 2 }]]);
  orderByCooccurrence(ringTerms, links).forEach((term, index) => {
    const angle = (2 * Math.PI * (index + 0.25)) / ringTerms.length - Math.PI / 2;
    positions.set(term, {
      x: GRAPH_LAYOUT.radiusX * Math.cos(angle),
      y: GRAPH_LAYOUT.radiusY * Math.sin(angle),
      angle,
    });
  });
  const maxCount = Math.max(...links.map((link) => link.count));
  const edges = links
    .filter(({ first, second }) => positions.has(first) && positions.has(second))
    .map((link) =>
      renderEdge(link, positions.get(link.first), positions.get(link.second), link.count / maxCount),
    );
  const nodes = [...positions].map(([term, position]) =>
    renderNode(term, position, weightedDegrees.get(term) / weightedDegrees.get(hub)),
  );
  const viewBox = [
    -GRAPH_LAYOUT.width / 2,
    -GRAPH_LAYOUT.height / 2,
    GRAPH_LAYOUT.width,
    GRAPH_LAYOUT.height,
  ].join(" ");
  return createSvg(
    "svg",
    { class: "graph", viewBox, role: "img", "aria-label": "Terms that occur together" },
    edges,
    nodes,
  );
}

function orderByCooccurrence(terms, links) {
  const getCooccurrenceCount = (a, b) =>
    links.find(({ first, second }) => (first === a && second === b) || (first === b && second === a))
      ?.count ?? 0;
  const remainingTerms = [...terms];
  const chain = remainingTerms.splice(0, 1);
  while (remainingTerms.length) {
    const counts = remainingTerms.map((term) => getCooccurrenceCount(chain.at(-1), term));
    chain.push(...remainingTerms.splice(counts.indexOf(Math.max(...counts)), 1));
  }
  return chain;
}

function renderEdge(link, from, to, weight) {
  const style = { "stroke-width": 0.8 + 4 * weight, opacity: 0.2 + 0.45 * weight };
  const title = createSvg(
    "title",
    {},
    `${link.first} + ${link.second}: ${formatInteger(link.count)} messages`,
  );
  return createSvg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y, ...style }, title);
}

function renderNode(term, { x, y, angle }, weight) {
  const radius = 3.5 + 7 * Math.sqrt(weight);
  const [directionX, directionY] = [Math.cos(angle), Math.sin(angle)];
  const letters = [...term];
  const label =
    letters.length > GRAPH_LAYOUT.maxLabelLength
      ? `${letters.slice(0, GRAPH_LAYOUT.maxLabelLength - 1).join("")}…`
      : term;
  const anchor = Math.abs(directionX) < 0.1 ? "middle" : directionX > 0 ? "start" : "end";
  const position = {
    x: x + directionX * (radius + 3),
    y: y + directionY * (radius + 7) + 4,
    "text-anchor": anchor,
  };
  return createSvg(
    "g",
    {},
    createSvg("title", {}, term),
    createSvg("circle", { cx: x, cy: y, r: radius }),
    createSvg("text", position, label),
  );
}
