// Lists of edits and cluster lifecycle events.

const MAX_VISIBLE_EVENTS = 10;
const EDIT_LABELS = {
  rename: "renamed",
  mute: "muted",
  unmute: "unmuted",
  merge: "merged",
  dissolve: "dissolved",
  pin: "pinned",
  unpin: "unpinned",
  create: "created",
};

const selectEvents = (events, view) => events.filter((event) => !view.isPast || event.time <= view.time);

function renderEventCard(title, events, view) {
  const selectedEvents = selectEvents(events, view);
  return selectedEvents.length ? [renderHeading(title), renderEventList(selectedEvents, view)] : [];
}

function renderEventList(events, view) {
  const renderClusterLink = (id, name = view.stories.find((candidate) => candidate.id === id)?.name) =>
    createHtml(
      "a",
      { href: `#${id}` },
      name ? renderUserText(name) : "cluster",
      " ",
      renderSecondaryText(`#${id}`),
    );
  const rows = events
    .slice(-MAX_VISIBLE_EVENTS)
    .reverse()
    .map((event) =>
      createHtml(
        "li",
        { class: "event", "data-key": `${event.cluster_id} ${event.model} ${event.edit ?? event.event}` },
        renderSecondaryText(formatEventTime(event.time, view.now)),
        createHtml("span", { class: `kind ${event.event}` }, EDIT_LABELS[event.edit] ?? event.event),
        createHtml(
          "span",
          {},
          renderClusterLink(event.cluster_id, event.name),
          event.event === "merged" && [" into ", renderClusterLink(event.merged_into)],
          event.event === "split" && [" from ", renderClusterLink(event.split_from)],
          event.edit && renderSecondaryText(" by an editor"),
        ),
      ),
    );
  return createHtml("ul", {}, rows);
}
