// The cards of breaking stories.

const MAX_VISIBLE_ALERTS = 3;

// Returns the latest of `alerts` for each cluster, newest first.
const selectLatestAlerts = (alerts) =>
  [...new Map(alerts.map((alert) => [alert.cluster_id, alert])).values()]
    .reverse()
    .sort((a, b) => b.time - a.time);

function renderAlertList(view, setOptions) {
  const { alerts } = view;
  const { allAlerts } = view.options;
  // Once a stream has had an alert the card stays, so that the list below it does not move.
  if (!alerts.length && !view.overview.breaking.length) return [];
  const onclick = () => setOptions({ allAlerts: !allAlerts });
  const cards = (allAlerts ? alerts : alerts.slice(0, MAX_VISIBLE_ALERTS)).map((alert) =>
    renderAlert(alert, view),
  );
  const isLoading = view.isPast && view.ranking === undefined;
  return [
    renderHeading(
      "Breaking",
      alerts.length > MAX_VISIBLE_ALERTS &&
        renderButton(allAlerts ? "Only the latest" : `All ${alerts.length}`, onclick),
    ),
    createHtml(
      "div",
      { class: allAlerts ? "alerts expanded" : "alerts" },
      cards,
      !cards.length && !isLoading && renderSecondaryText(view.isPast ? "Nothing then." : "Nothing now."),
    ),
  ];
}

// The time and the size are both those of the alert.
function renderAlert(alert, view) {
  const story = !view.isPast && view.currentById.get(alert.cluster_id);
  return renderStoryLink(
    alert.cluster_id,
    "alert",
    view.selectedId,
    renderClippedText(getTitle(story && (story.renamed || !report) ? story : alert)),
    renderSecondaryText(
      `${formatEventTime(alert.time, view.now)} · ${formatCount(alert.size, "message")} then`,
    ),
  );
}
