// Application state, polling and the top-level render function.

const POLL_INTERVAL_MS = 1500;
const SEARCH_REFRESH_MS = 10_000;

const state = {
  overview: report?.overview,
  options: readUrlOptions(),
  paused: false,
  // From the daemon: the overview's update time, the reason it is stale, and the cumulative deletion count.
  updatedAt: null,
  problem: null,
  deletions: 0,
  // The error message of the last poll, or null if it succeeded.
  failure: null,
  detailVersion: null,
  displayedId: null,
  listScroll: 0,
  pendingScroll: history.state?.scroll,
};
const lookUpSelected = createCachedLookup(source.getCluster, drawPage);
const lookUpId = createCachedLookup(source.getCluster, drawPage);
const lookUpWords = createCachedLookup(source.searchClusters, drawPage);
const lookUpRanking = createCachedLookup(source.getRanking, drawPage);

const isSingleColumn = () => getComputedStyle(getElement("detail")).position === "static";
const getCorrectionVersion = () => [state.deletions, state.overview.edits.at(-1)];

// Completes the view of `buildView` with the lookups that depend on it.
function loadView() {
  const { overview, options } = state;
  const time = parseTime(options.at);
  const isRecent = time > overview.stats.time - MINUTE;
  const ranking =
    time === null ? null : lookUpRanking(time, [isRecent && overview.stats.time, getCorrectionVersion()]);
  const view = buildView(overview, options, time, ranking);
  view.placeholder = state.failure ? `Not loaded. ${state.failure}.` : "Loading…";
  const pastIds = new Set(view.isPast ? view.stories.map((story) => story.id) : []);
  const searchResults = searchArchive(view.query).filter((entry) => !view.isPast || pastIds.has(entry.id));
  view.matchingStories = filterStories(view.stories, view.query, searchResults);
  view.listedStories = sortStories(view.matchingStories, view);
  const targetId = options.id ?? selectDefaultStory(view);
  // Examples are not reloaded while their text is selected, unless the deletion count changes.
  if (!hasSelection(getElement("detail"))) state.detailVersion = [overview.model, overview.edits.at(-1)];
  view.details = targetId === null ? null : lookUpSelected(targetId, [state.detailVersion, state.deletions]);
  view.selectedId = view.isPast ? targetId : (view.details?.id ?? targetId);
  return view;
}

function searchArchive(query) {
  const version = [getCorrectionVersion(), Math.floor(state.updatedAt / SEARCH_REFRESH_MS)];
  const wordMatches = query.words.length ? lookUpWords(query.words, version) : null;
  const idMatch = query.id === null ? null : lookUpId(query.id, version);
  return [
    ...(wordMatches ?? []),
    ...(idMatch ? [{ ...idMatch, matched: idMatch.id !== query.id && `#${query.id}` }] : []),
  ];
}

// Returns the id to select by default: the first listed story that is not declining, or a report's first.
function selectDefaultStory({ listedStories, isPast }) {
  const panel = getElement("detail");
  const isDetailInUse = hasSelection(panel) || panel.contains(document.activeElement);
  const currentSelection = isDetailInUse && listedStories.find((story) => story.id === state.displayedId);
  const firstActiveStory =
    (!report || isPast) && listedStories.slice(0, ROWS_PER_PAGE).find((story) => story.trend > 0.8);
  return (currentSelection || firstActiveStory || listedStories[0])?.id ?? null;
}

function setOptions(options) {
  writeUrlOptions(Object.assign(state.options, options));
  drawPage();
}

function drawPage() {
  drawStatus(state);
  const hasMessages = Boolean(state.overview?.timelines.length);
  getElement("waiting").textContent = state.overview ? "No messages yet." : "Nothing to show yet.";
  getElement("waiting").hidden = hasMessages;
  document.querySelector("main").hidden = !hasMessages;
  if (!hasMessages) return;
  const view = loadView();
  preserveFocus(() => drawView(view));
  // Until the lookups complete, the page may be too short to scroll to `pendingScroll`.
  if (state.pendingScroll !== undefined) scrollTo(0, state.pendingScroll);
  if (scrollY === state.pendingScroll || (view.details !== undefined && view.ranking !== undefined))
    state.pendingScroll = undefined;
}

function drawView(view) {
  drawControls(view, setOptions);
  updateChildren(getElement("breaking"), renderAlertList(view, setOptions));
  updateChildren(getElement("clusters"), renderClusterList(view, setOptions));
  updateChildren(getElement("stories"), renderLanes(view));
  updateChildren(getElement("edits"), renderEventCard("Corrections", view.overview.edits, view));
  updateChildren(getElement("events"), renderEventCard("Latest events", view.overview.events, view));
  updateChildren(getElement("summary"), renderSummary(view));
  const panel = populateElement(getElement("detail"), { style: getHueStyle(view.selectedId ?? 0) }, []);
  document.body.classList.toggle("opened", view.options.id !== null);
  updateChildren(panel, renderDetail(view, setOptions));
  if (view.selectedId !== state.displayedId) panel.scrollTop = 0;
  state.displayedId = view.selectedId;
}

async function refreshOverview() {
  try {
    const { age, problem, ...overview } = await source.fetchOverview();
    Object.assign(state, { problem, failure: null, deletions: overview.deletions });
    if (state.paused && state.overview) state.overview = redactOverview(state.overview, overview);
    else Object.assign(state, { overview, updatedAt: Date.now() - 1000 * age });
  } catch (error) {
    state.failure = error.message;
  }
  drawPage();
}

async function pollOverview() {
  try {
    if (!document.hidden) await refreshOverview();
  } finally {
    setTimeout(pollOverview, POLL_INTERVAL_MS);
  }
}

// Handles links, Back and Forward. Unlike "hashchange", "popstate" also fires if the query string differs.
function handleNavigation() {
  const previousId = state.displayedId;
  state.options = readUrlOptions();
  const isOpen = state.options.id !== null;
  state.pendingScroll =
    history.state?.scroll ?? (isOpen ? (isSingleColumn() ? 0 : undefined) : state.listScroll);
  document.activeElement.blur(); // A focused input would keep its value.
  drawPage();
  if (isOpen) getElement("detail").focus({ preventScroll: true });
  else focusRow(previousId);
}

function handlePanelKey(event) {
  if (event.key !== "Escape") return;
  if (isSingleColumn()) location.hash = "";
  else focusRow(state.displayedId);
}

function togglePause() {
  state.paused = !state.paused;
  getElement("pause").textContent = state.paused ? "Resume" : "Pause";
  if (state.paused) drawStatus(state);
  else refreshOverview();
}

bindControls(setOptions);
getElement("pause").addEventListener("click", togglePause);
getElement("detail").addEventListener("keydown", handlePanelKey);
addEventListener("click", () => state.options.id === null && (state.listScroll = scrollY), { capture: true });
// Deferred, since the browser scrolls to the fragment after this event.
addEventListener("popstate", () => setTimeout(handleNavigation));
addEventListener("visibilitychange", () => report || document.hidden || refreshOverview());
persistScrollOffset();

getElement("pause").hidden = Boolean(report);
drawPage();
if (!report) pollOverview();
