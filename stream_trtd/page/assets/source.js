// Data sources with one interface: the daemon's JSON API, and the data embedded in a report.

const REQUEST_TIMEOUT_MS = 5000;

const { report, function_words: functionWordList } = JSON.parse(getElement("data").textContent);
const functionWords = new Set(functionWordList);
const reportStems = new Map(Object.entries(report?.stems ?? {}));

// Returns null on a 404 from the daemon. Any other failure throws an Error with a user-facing message.
async function fetchApi(path, isExpected) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(
    () => {
      throw new Error("Not connected");
    },
  );
  const body = await response.json().catch(() => null);
  if (response.ok && body && isExpected(body)) return body;
  if (response.status === 404 && body?.error && path !== "overview") return null;
  if (response.status === 503 && body?.problem !== undefined)
    throw new Error(body.problem ?? "The daemon is starting");
  throw new Error(
    `Not connected: ${response.ok ? "the answer is not the daemon's" : `HTTP ${response.status}`}`,
  );
}

const liveSource = {
  fetchOverview: () => fetchApi("overview", (body) => body.timelines && body.stories),
  getCluster: (id) => fetchApi(`clusters/${id}`, (body) => body.terms),
  searchClusters: (words) => fetchApi(`search/${encodeURIComponent(words.join(" "))}`, Array.isArray),
  getRanking: (time) => fetchApi(`top/${time}`, (body) => body.stories),
};

function createReportSource({ overview, entries, survivors: mergeTargets, rankings }) {
  const entriesById = new Map(entries.map((entry) => [entry.id, entry]));
  const stories = [...overview.stories, ...overview.muted_stories];
  const getMergeTarget = (id) => entriesById.get(mergeTargets[id] ?? id);
  return {
    getCluster(id) {
      const story = stories.find((candidate) => candidate.id === (mergeTargets[id] ?? id));
      return story ? { ...getMergeTarget(id), ...story } : (getMergeTarget(id) ?? null);
    },
    searchClusters: (words) =>
      entries.flatMap(({ id, name, title, terms, earlier_names: earlierNames = [] }) => {
        const matchedName = containsAllWords(words, name, title, ...terms)
          ? name
          : earlierNames.findLast((candidate) => containsAllWords(words, candidate));
        return matchedName && getMergeTarget(id) && !getMergeTarget(id).muted
          ? [{ ...getMergeTarget(id), matched: matchedName }]
          : [];
      }),
    getRanking(time) {
      const ranking = rankings.find((candidate) => candidate.time <= time);
      const alerts = overview.alerts.filter((alert) => alert.time <= time && time < alert.expiry_time);
      return ranking ? { ...ranking, alerts } : null;
    },
  };
}

const source = report ? createReportSource(report) : liveSource;

// Creates a cached lookup that returns the value for `key`, or undefined while loading. A new `version`
// refetches, and the cached value is returned until that succeeds. At most one request is in flight.
function createCachedLookup(fetchValue, onSettled) {
  let [cachedResult, lastRequest, isInFlight] = [{}, null, false];
  return (key, version) => {
    const [name, request] = [JSON.stringify(key), JSON.stringify([key, version])];
    if (report && request !== lastRequest)
      [cachedResult, lastRequest] = [{ name, value: fetchValue(key) }, request];
    if (request !== lastRequest && !isInFlight) {
      [lastRequest, isInFlight] = [request, true];
      fetchValue(key)
        .then((value) => (cachedResult = { name, value }))
        .catch(() => setTimeout(() => (lastRequest = null)))
        .finally(() => {
          isInFlight = false;
          onSettled();
        });
    }
    return cachedResult.name === name ? cachedResult.value : undefined;
  };
}
