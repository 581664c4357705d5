// The ranked list of stories, current or at a past time.

const ROWS_PER_PAGE = 10;
const STALE_RANKING_MS = HOUR;

const SORT_ORDERS = [
  { name: "trend", label: "Trending", countField: "size", isEligible: (story) => !story.retired },
  { name: "volume", label: "By volume", countField: "size", isEligible: (story) => !story.retired },
  { name: "span", label: "Whole span", countField: "inSpan", isEligible: (story) => story.inSpan > 0 },
];

const isTrending = (story, order) => order.name === "trend" && story.rank !== undefined;

// With a word or id query, every matching story is listed, even one that `order.isEligible` rejects.
function sortStories(stories, { query, order }) {
  const getRank = (story) => (isTrending(story, order) ? story.rank : Number.MAX_SAFE_INTEGER);
  const getCount = (story) => story[order.countField] ?? 0;
  return stories
    .filter((story) => query.hasText || order.isEligible(story))
    .sort((a, b) => getRank(a) - getRank(b) || getCount(b) - getCount(a) || b.total - a.total || a.id - b.id);
}

function renderClusterList(view, setOptions) {
  const { listedStories, query, options, ranking } = view;
  if (view.isPast && !ranking) return renderEmptyState(describeMissingRanking(view));
  const notices = view.isPast ? renderRankingNotices(view) : renderInvalidTimeNotice(options.at);
  if (!listedStories.length)
    return [notices, renderEmptyState(query.isEmpty ? "No stories to list." : "No story matches.")];
  const visibleStories = listedStories.slice(0, options.rows);
  const count = `${formatInteger(visibleStories.length)} of ${formatInteger(listedStories.length)}`;
  const note = view.isPast
    ? `. The last ranking made by then, at ${formatDateTime(ranking.time)} UTC.`
    : query.isEmpty && describeOmittedClusters(view.overview);
  function showMore() {
    setOptions({ rows: 3 * options.rows });
    focusRow(listedStories[visibleStories.length].id);
  }
  return [
    notices,
    renderRows(visibleStories, view),
    createHtml(
      "div",
      { class: "foot", "data-key": "foot" },
      renderSecondaryText(count, note),
      listedStories.length > options.rows && renderButton("Show more", showMore),
    ),
  ];
}

// In the trending order, the stories that are not trending follow by volume, under a header of their own.
function renderRows(stories, view) {
  const { order } = view;
  const trendingStories = stories.filter((story) => isTrending(story, order));
  const fallbackTitle = trendingStories.length ? "Not trending, by volume" : "None is trending, so by volume";
  const groups = [
    ["Trending", trendingStories],
    [order.name === "trend" ? fallbackTitle : "Story", stories.slice(trendingStories.length)],
  ];
  const countTitle = order.countField === "size" ? "In window" : "In span";
  return groups
    .filter(([, groupStories]) => groupStories.length)
    .map(([title, groupStories]) => [
      createHtml(
        "div",
        { class: "row titles" },
        ["", title, "Rate", countTitle, "Trend"].map((text) => renderSecondaryText(text)),
      ),
      groupStories.map((story) => renderClusterRow(story, view)),
    ]);
}

function describeMissingRanking({ ranking, placeholder, overview: { rankings_start: start } }) {
  if (ranking === undefined) return placeholder;
  const range = start === null ? "" : ` The page reaches back to ${formatDateTime(start)} UTC.`;
  return `No ranking is kept from then.${range}`;
}

const renderInvalidTimeNotice = (text) =>
  text !== "" &&
  renderNotice(`“${text}” is not a time such as 2024-01-31T18:30, so this is the latest ranking.`);

function renderRankingNotices({ ranking, time }) {
  const age = time - ranking.time;
  const mutedLinks = ranking.muted_ids.map((id) => [
    " ",
    createHtml("a", { class: "link", href: `#${id}` }, `#${id}`),
  ]);
  return [
    age > STALE_RANKING_MS &&
      renderNotice(
        createHtml("b", {}, `This ranking is ${formatDuration(age)} older than the time asked for.`),
        ` It was made at ${formatDateTime(ranking.time)} UTC.`,
      ),
    mutedLinks.length > 0 && renderNotice("Left out, since muted by an editor:", mutedLinks),
  ];
}

function describeOmittedClusters({ stories, live_clusters: liveCount, retired_clusters: retiredCount }) {
  const includedRetiredCount = stories.filter((story) => story.retired).length;
  const parts = [
    [stories.length - includedRetiredCount, liveCount, "live"],
    [includedRetiredCount, retiredCount, "retired"],
  ]
    .filter(([includedCount, totalCount]) => includedCount < totalCount)
    .map(
      ([includedCount, totalCount, kind]) =>
        `${formatInteger(includedCount)} of ${formatInteger(totalCount)} ${kind}`,
    );
  return parts.length ? `. This page holds the top ${parts.join(" and ")} clusters.` : "";
}

function renderClusterRow(story, view) {
  const { countField } = view.order;
  const count = story[countField] ?? (countField === "inSpan" && story.retired ? story.total : null);
  const keywords = story.terms?.join(" · ") ?? (story.title && story.name);
  return renderStoryLink(
    story.id,
    "row",
    view.selectedId,
    createHtml("span", { class: "dot" }),
    createHtml(
      "span",
      {},
      createHtml(
        "span",
        { class: "name" },
        renderClippedText(getTitle(story)),
        renderSecondaryText(`#${story.id}`),
        story.pinned && renderBadge("pinned"),
        story.parts && renderBadge(formatCount(story.parts.length, "part")),
      ),
      renderSecondaryText(renderClippedText(story.note || keywords)),
    ),
    createHtml(
      "span",
      { class: "spark" },
      story.inSpan > 0 && renderSparkline(smoothValues(computeRatesPerMinute(story.volume, view))),
    ),
    createHtml("span", {}, count === null ? "–" : formatInteger(count)),
    renderTrend(story),
  );
}
