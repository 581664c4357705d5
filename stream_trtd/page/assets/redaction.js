// Applies deletions to the overview of a paused page.

// Returns `overview` with the words from `latest` for every cluster that deletions have changed since.
function redactOverview(overview, latest) {
  const newCount = latest.redaction_count - overview.redaction_count;
  if (newCount === 0) return overview;
  if (newCount < 0 || newCount > latest.redacted_ids.length) return latest;
  const redactedIds = new Set(latest.redacted_ids.slice(-newCount));
  const latestById = new Map([...latest.stories, ...latest.muted_stories].map((story) => [story.id, story]));
  const redactRecord = (record) => {
    const id = record.id ?? record.cluster_id;
    if (!redactedIds.has(id)) return [record];
    if (!latestById.has(id)) return [];
    const { name, title, terms, top_links, example_ids } = latestById.get(id);
    return [{ ...record, name, title, terms, top_links, example_ids }];
  };
  const fields = ["stories", "muted_stories", "events", "edits", "breaking", "alerts", "trending"];
  return {
    ...overview,
    ...Object.fromEntries(fields.map((field) => [field, overview[field].flatMap(redactRecord)])),
    redaction_count: latest.redaction_count,
  };
}
