// Derives what the page displays from the overview and the options: stories by root, now or at a past time.

const getTitle = (story) =>
  story.erased ? "A deleted story" : (!story.renamed && story.title) || story.name;

// `ranking` is the lookup result for `time`, which is null for the latest view.
function buildView(overview, options, time, ranking) {
  const isPast = time !== null;
  const now = Math.min(time ?? Infinity, overview.stats.time);
  const { span, timeline } = selectTimeline(overview, options.span, now);
  const prepareStory = (story) => {
    const volume = story.volumes[span].slice(0, timeline.messages.length);
    return { ...story, volume, inSpan: sum(volume), languages: story.language ? [story.language] : [] };
  };
  const currentStories = groupByRoot(overview.stories.map(prepareStory), overview.trending);
  const currentById = new Map(
    [...currentStories, ...overview.muted_stories.map(prepareStory)].map((story) => [story.id, story]),
  );
  const orders = isPast ? SORT_ORDERS.filter((order) => order.countField === "size") : SORT_ORDERS;
  return {
    overview,
    options,
    time,
    isPast,
    now,
    span,
    timeline,
    ranking,
    currentStories,
    currentById,
    orders,
    order: orders.find(({ name }) => name === (options.order || (report && "span"))) ?? orders[0],
    stories: isPast ? listPastStories(ranking, currentById) : currentStories,
    alerts: selectLatestAlerts(isPast ? (ranking?.alerts ?? []) : overview.alerts),
    query: parseQuery(options.filter, options.language),
  };
}

// Returns the index of the timeline to display, and that timeline without the steps that end after `now`.
function selectTimeline({ timelines, stats }, requestedSpan, now) {
  // The live page defaults to the last hour once the longer timeline exceeds six hours.
  const preferredSpan = requestedSpan ?? (report || getDuration(timelines[1]) <= 6 * HOUR ? 1 : 0);
  if (now === stats.time) return { span: preferredSpan, timeline: timelines[preferredSpan] };
  const countSteps = ({ start, step }) => Math.max(Math.floor((now - start) / step), 0);
  const span = countSteps(timelines[preferredSpan]) ? preferredSpan : 1;
  const fields = Object.entries(timelines[span]).map(([name, value]) => [
    name,
    Array.isArray(value) ? value.slice(0, countSteps(timelines[span])) : value,
  ]);
  return { span, timeline: Object.fromEntries(fields) };
}

// Returns `stories` with each root's counts including its parts, and with `rank` set from `trending`.
function groupByRoot(stories, trending) {
  const ids = new Set(stories.map((story) => story.id));
  const partsByRoot = Map.groupBy(stories, (story) => story.root_id);
  return stories.map((story) => {
    const rank = trending.findIndex((entry) => entry.cluster_id === story.id);
    return {
      ...story,
      ...(partsByRoot.has(story.id) && combineParts(story, partsByRoot.get(story.id))),
      ...(rank >= 0 && { rank, trend: trending[rank].trend }),
      isPart: ids.has(story.root_id),
    };
  });
}

function combineParts(root, parts) {
  const members = [root, ...parts];
  const listValues = (field) => members.flatMap((member) => member[field]);
  const size = sum(listValues("size"));
  return {
    parts: parts.toSorted((a, b) => b.size - a.size || b.total - a.total),
    size,
    total: sum(listValues("total")),
    inSpan: sum(listValues("inSpan")),
    volume: root.volume.map((_, step) => sum(members.map((member) => member.volume[step]))),
    trend: sum(members.map((member) => member.trend * member.size)) / (size || 1),
    born: Math.min(...listValues("born")),
    last_seen: Math.max(...listValues("last_seen")),
    retired: members.every((member) => member.retired),
    // A live root's count includes its parts. A report's counts are those of each cluster's peak.
    author_count: Math.max(...listValues("author_count")),
    languages: [...new Set(listValues("languages"))],
    top_links: [...new Set(listValues("top_links"))],
  };
}

// Returns the stories of `ranking` with their names and sizes at that time, and their volumes up to it.
function listPastStories(ranking, currentById) {
  const buildStory = (entry, rank) => {
    const { volume, inSpan, languages } = currentById.get(entry.cluster_id) ?? {};
    return { ...entry, id: entry.cluster_id, rank, volume, inSpan, languages };
  };
  const stories = [
    ...(ranking?.stories ?? []).map((entry) => buildStory(entry, undefined)),
    ...(ranking?.trending ?? []).map(buildStory),
  ];
  return [...new Map(stories.map((story) => [story.id, story])).values()];
}
