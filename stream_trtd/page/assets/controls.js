// The clock, the list's title, and the controls for the span, order, filter, language and time.

const LANGUAGE_NAMES = new Intl.DisplayNames("en", { type: "language" });
const getLanguageName = (tag) => (/^[a-z]{2,3}$/.test(tag) ? LANGUAGE_NAMES.of(tag) : tag);

function drawControls(view, setOptions) {
  const { overview, options, orders } = view;
  const [hourTimeline, longTimeline] = overview.timelines;
  const latestTime = overview.stats.time;
  const spans =
    longTimeline.step > hourTimeline.step ? ["Last hour", formatDuration(getDuration(longTimeline))] : [];
  // Messages without timestamps are assigned times that start at 0.
  const isUndated = latestTime >= 0 && latestTime < 365 * DAY;
  updateChildren(
    getElement("clock"),
    isUndated ? "Times count from the stream's start" : `${formatDateTime(latestTime)} UTC`,
  );
  updateChildren(
    getElement("list-title"),
    view.isPast ? `Stories at ${formatDateTime(view.time)} UTC` : "Stories",
  );
  updateChildren(
    getElement("spans"),
    renderToggleButtons(spans, view.span, (span) => setOptions({ span })),
  );
  updateChildren(
    getElement("orders"),
    renderToggleButtons(
      orders.map(({ label }) => label),
      orders.indexOf(view.order),
      (index) => setOptions({ order: orders[index].name }),
    ),
  );
  drawLanguageSelect(view);
  const values = { filter: options.filter, at: new Date(view.time ?? latestTime).toISOString().slice(0, 16) };
  for (const [id, value] of Object.entries(values)) {
    if (getElement(id) !== document.activeElement) getElement(id).value = value;
  }
  // The `disabled` attribute would remove the button's focus.
  getElement("latest").ariaDisabled = !options.at;
}

function drawLanguageSelect({ currentStories, options: { language } }) {
  const select = getElement("language");
  const tags = new Set([language, ...currentStories.flatMap((story) => story.languages)].filter(Boolean));
  const sortedTags = [...tags].sort((a, b) => getLanguageName(a).localeCompare(getLanguageName(b)));
  const renderOption = (tag) =>
    createHtml("option", { value: tag, "data-key": tag }, tag ? getLanguageName(tag) : "All languages");
  updateChildren(select, ["", ...sortedTags].map(renderOption));
  if (select.value !== language) select.value = language;
  select.hidden = tags.size < 2 && !language && select !== document.activeElement;
}

// A new filter closes the open story, which it may exclude.
function bindControls(setOptions) {
  const bindInput = (id, getOptions) =>
    getElement(id).addEventListener("input", (event) => setOptions(getOptions(event.target.value)));
  bindInput("filter", (filter) => ({ filter, id: null }));
  bindInput("language", (language) => ({ language, id: null }));
  bindInput("at", (timeText) => (timeText ? { at: timeText } : {}));
  getElement("latest").addEventListener("click", () => setOptions({ at: "" }));
}
