// The detail panel of one story, from the overview or from its archive entry.

const MAX_TOP_LINKS = 5;

function renderDetail(view, setOptions) {
  return [
    createHtml("a", { class: "back link", href: "#" }, "← All stories"),
    view.selectedId === null
      ? renderEmptyState(describeEmptySelection(view))
      : (view.isPast ? renderPastStory : renderCurrentStory)(view, setOptions),
  ];
}

function describeEmptySelection({ query, isPast, stories }) {
  if (!query.isEmpty) return "No story matches.";
  return isPast || stories.length ? "No story to show." : "No cluster has formed yet.";
}

// `view.details` is the lookup result for `view.selectedId`: undefined while loading, null for an unknown id.
function renderCurrentStory(view) {
  const { details, selectedId, placeholder } = view;
  const overviewStory = view.currentById.get(selectedId);
  const story = overviewStory ? { ...details, ...overviewStory, examples: details?.examples } : details;
  if (story === undefined) return renderEmptyState(placeholder);
  if (story === null) return renderEmptyState(`Cluster #${selectedId} is not known here.`);
  const earlierNames = story.earlier_names?.filter((name) => name !== story.name) ?? [];
  return [
    renderStoryHeader(story, describeDates(story, view), ...(story.languages ?? []).map(getLanguageName)),
    getNotices(story, view).map((notice) => renderNotice(notice)),
    renderStoryFacts(story),
    overviewStory && renderActivity(story, view),
    story.parts && renderSection("Parts", story.parts.map(renderPart)),
    overviewStory && renderSection("Representative messages", renderExamples(story, placeholder)),
    renderSources(story),
    story.links?.length > 0 && renderSection("Term graph", renderTermGraph(story.links)),
    earlierNames.length > 0 && renderSection("Earlier names", renderTextList("terms names", earlierNames)),
    renderLineage(story, view),
  ];
}

// Displays only what was recorded by `view.time`: the story's ranking entry, alert, volumes and lineage.
function renderPastStory(view, setOptions) {
  const { selectedId: id, details } = view;
  if (view.ranking === undefined) return renderEmptyState(view.placeholder);
  const rankedStory = view.stories.find((story) => story.id === id);
  const alert = view.alerts.find((candidate) => candidate.cluster_id === id);
  const story = { id, name: `Cluster #${id}`, ...alert, ...rankedStory };
  const absence = view.ranking?.muted_ids.includes(id)
    ? "An editor has since muted it."
    : "It was not among the ranked stories at that time.";
  return [
    renderStoryHeader(
      story,
      `as it was at ${formatDateTime(rankedStory ? view.ranking.time : view.time)} UTC`,
    ),
    rankedStory
      ? renderFacts([
          [formatInteger(story.size), "in the window"],
          [renderTrend(story), "trend"],
        ])
      : renderNotice(absence),
    alert &&
      renderParagraph(
        `Announced at ${formatEventTime(alert.time, view.now)}, with ${formatCount(alert.size, "message")}.`,
      ),
    story.inSpan > 0 && renderActivity(story, view),
    renderSources(story),
    details?.id === id && renderLineage(details, view),
    createHtml(
      "div",
      { class: "foot" },
      renderButton("Show its latest state and messages", () => {
        setOptions({ at: "", id });
        getElement("detail").focus({ preventScroll: true });
      }),
    ),
  ];
}

const renderParagraph = (...children) => createHtml("p", { class: "paragraph" }, children);

const renderStoryHeader = (story, ...facts) => [
  createHtml("h2", { dir: detectDirection(getTitle(story)) }, getTitle(story)),
  renderSecondaryText([`Cluster #${story.id}`, ...facts].join(" · ")),
];

function describeDates({ born, last_seen: lastSeen }, { now }) {
  if (born === null) return `last event ${formatDateTime(lastSeen)}`;
  return `born ${formatEventTime(born, now)} · last seen ${formatEventTime(lastSeen, now)}`;
}

const renderPart = (part) =>
  renderStoryLink(
    part.id,
    "part",
    null,
    createHtml("span", { class: "dot" }),
    renderClippedText(getTitle(part)),
    renderSecondaryText(formatInteger(part.total)),
  );

// Renders the first message, the most shared URLs and the terms.
function renderSources({
  first_message: firstMessage,
  example_ids: exampleIds = [],
  top_links: urls = [],
  terms = [],
}) {
  const renderUrl = (url) => {
    const attributes = { class: "link", href: url, target: "_blank", rel: "noopener noreferrer nofollow" };
    const text = renderClippedText(url);
    return createHtml(
      "li",
      { "data-key": url },
      /^https?:\/\//i.test(url) ? createHtml("a", attributes, text) : text,
    );
  };
  return [
    exampleIds.length > 0 &&
      renderSection("First message", [
        Boolean(firstMessage) && renderTextList("first-message", [firstMessage]),
        createHtml("p", { class: "message-id quiet" }, "id ", renderUserText(exampleIds[0])),
      ]),
    urls.length > 0 &&
      renderSection(
        "Top links",
        createHtml("ul", { class: "urls" }, urls.slice(0, MAX_TOP_LINKS).map(renderUrl)),
      ),
    terms.length > 0 && renderSection("Terms", renderTextList("terms", terms)),
  ];
}

function renderLineage(story, view) {
  const events = selectEvents(story.lineage ?? [], view);
  return events.length > 0 && renderSection("Merges, splits and corrections", renderEventList(events, view));
}

const renderSection = (title, content) =>
  createHtml("section", { "data-key": title }, createHtml("h3", {}, title), content);

function renderTextList(className, texts) {
  const items = texts.map((text) => createHtml("li", { dir: detectDirection(text), "data-key": text }, text));
  return createHtml("ul", { class: className }, items);
}

function getNotices(story, view) {
  const urlId = view.options.id;
  const root = story.isPart && view.currentById.get(story.root_id);
  const isMatch = view.matchingStories.some(({ id }) => id === story.id || id === story.root_id);
  return [
    urlId !== null && urlId !== story.id && `Cluster #${urlId} merged into this one.`,
    !view.query.isEmpty && !isMatch && "The filter excludes it from the list.",
    root && [
      "It is a part of ",
      createHtml("a", { class: "link", href: `#${root.id}` }, renderUserText(getTitle(root))),
    ],
    story.pinned && "An editor pinned it, so it keeps its id and never retires.",
    story.erased && "All its messages were deleted, so its words are gone too.",
    story.dissolved && "An editor dissolved it.",
    story.muted && "An editor muted it, so it is left out of rankings and alerts.",
    story.renamed && !story.erased && "An editor gave it this name.",
    !story.volume &&
      !story.retired &&
      !story.muted &&
      "It is live, but not among the largest that this page follows.",
  ].filter(Boolean);
}

function renderStoryFacts(story) {
  const total = [formatInteger(story.total), story.total === 1 ? "message in all" : "messages in all"];
  const authors = story.author_count > 0 && [
    formatInteger(story.author_count) + (story.parts && report ? "+" : ""),
    story.author_count === 1 ? "author" : "authors",
  ];
  if (story.retired)
    return renderFacts([story.total > 0 && total, authors, ["Retired", "it has left the window"]]);
  const size = [formatInteger(story.size), "in the window"];
  return story.volume && renderFacts([total, size, authors, [renderTrend(story), "trend"]]);
}

function renderActivity(story, view) {
  const { timeline } = view;
  if (!story.inSpan) return createHtml("p", { class: "paragraph quiet" }, "No messages in this span.");
  const rates = computeRatesPerMinute(story.volume, view);
  const format = createRateFormatter(rates);
  const peakIndex = rates.indexOf(Math.max(...rates));
  const start = timeline.start + peakIndex * timeline.step;
  // A rate averaged over a step longer than an hour understates the peak, so show the count instead.
  const maxCountIndex = story.volume.indexOf(Math.max(...story.volume));
  const peakLabel =
    timeline.step > HOUR
      ? `${formatCount(story.volume[maxCountIndex], "message")} ` +
        `in the ${formatDuration(timeline.step)} from ` +
        formatEventTime(timeline.start + maxCountIndex * timeline.step, view.now)
      : `${format(rates[peakIndex])}, around ${formatEventTime(start, view.now)}`;
  return createHtml(
    "section",
    {},
    createHtml("p", { class: "paragraph peak" }, `Peak: ${peakLabel}`),
    renderChart([{ values: rates }], timeline, format),
  );
}

function renderExamples(story, placeholder) {
  if (story.examples?.length) return renderTextList("examples", story.examples);
  if (story.retired) return renderSecondaryText("Not kept once a cluster has retired.");
  return renderSecondaryText(story.examples ? "None yet." : placeholder);
}
