// Summary tiles with stream and window statistics.

const RECENT_STEPS = 5;

const renderTile = (title, ...content) =>
  createHtml("div", { class: "card" }, createHtml("h2", {}, title), content);
const renderStatRow = (...items) => createHtml("div", { class: "figures" }, items);
const renderStat = (value, label, marker) =>
  createHtml("span", {}, marker, createHtml("b", {}, value), " ", renderSecondaryText(label));
const renderFacts = (pairs) =>
  createHtml(
    "div",
    { class: "facts" },
    pairs
      .filter(Boolean)
      .map(([value, label]) => createHtml("div", {}, createHtml("b", {}, value), renderSecondaryText(label))),
  );

function renderSummary(view) {
  if (!view.timeline.messages.length) return [];
  if (view.isPast) return [renderMessagesTile(view), renderUnassignedTile(view)];
  return [
    renderMessagesTile(view),
    renderCountsTile(view),
    renderUnassignedTile(view),
    renderWindowTile(view.overview),
  ];
}

function renderMessagesTile(view) {
  const rates = computeRatesPerMinute(view.timeline.messages, view);
  const latestRate = computeLatestRate(view.timeline.messages, view);
  const unit = selectRateUnit([latestRate]);
  return renderTile(
    "Messages",
    renderStatRow(
      renderStat(formatCompact(latestRate * unit.minutes), unit.name),
      renderSecondaryText(`${formatInteger(sum(view.timeline.messages))} in this span`),
    ),
    renderChart([{ values: rates }], view.timeline, createRateFormatter(rates)),
  );
}

// Counts are sampled once per model update, so steps where `samples` is null repeat the previous count.
function forwardFill(counts, samples) {
  let lastCount = null;
  return counts.map((count, index) => (lastCount = samples[index] === null ? lastCount : count));
}

function renderCountsTile({ timeline, overview: { stats } }) {
  const series = [
    { values: forwardFill(timeline.found, timeline.found) },
    { values: forwardFill(timeline.predicted, timeline.found), kind: "second dashed" },
  ];
  const renderMarker = (kind) => createHtml("span", { class: `dot ${kind}` });
  const predicted =
    stats.clusters_predicted === null
      ? renderStat("–", "no prediction", renderMarker("second"))
      : renderStat(formatInteger(stats.clusters_predicted), "predicted", renderMarker("second"));
  return renderTile(
    "Clusters of five or more messages",
    renderStatRow(renderStat(formatInteger(stats.clusters_found), "found", renderMarker("")), predicted),
    renderChart(series, timeline, formatInteger),
  );
}

function renderUnassignedTile({ timeline }) {
  const { unassigned, messages } = timeline;
  const fractions = unassigned.map((count, index) => (messages[index] ? count / messages[index] : null));
  const formatRecentFraction = (steps) =>
    formatPercent(sum(unassigned.slice(-steps)) / (sum(messages.slice(-steps)) || 1));
  return renderTile(
    "Unassigned",
    renderStatRow(
      renderStat(formatRecentFraction(RECENT_STEPS), "lately"),
      renderSecondaryText(`${formatRecentFraction(messages.length)} in this span`),
    ),
    renderChart([{ values: fractions, kind: "muted" }], timeline, formatPercent, 0.1),
  );
}

function renderWindowTile({ stats, model }) {
  return renderTile(
    "Window",
    renderFacts([
      [formatInteger(stats.messages), "messages"],
      [formatInteger(stats.terms), "terms"],
      [formatInteger(stats.pairs), "pairs of terms"],
      [formatPercent(stats.sampled_share), "learned from"],
      [formatInteger(stats.groups), "term groups"],
      [formatInteger(model), "model version"],
    ]),
  );
}
