// The ridgeline chart of the largest stories.

const MAX_LANES = 16;
const LANES_TITLE = "Timeline of stories";

function renderLanes(view) {
  if (!view.timeline.messages.length) {
    const start = formatDateTime(view.timeline.start + view.timeline.step);
    return [renderHeading(LANES_TITLE, renderSecondaryText(`The charts reach back to ${start} UTC`))];
  }
  const visibleStories = view.matchingStories
    .filter((story) => story.inSpan)
    .sort((a, b) => b.inSpan - a.inSpan)
    .slice(0, MAX_LANES);
  if (!visibleStories.length) return [];
  // A shared square-root scale keeps small stories visible next to a large one.
  const ridges = visibleStories.map((story) => ({
    story,
    heights: smoothValues(computeRatesPerMinute(story.volume, view)).map(Math.sqrt),
  }));
  const maxHeight = Math.max(...ridges.flatMap(({ heights }) => heights));
  const rows = ridges
    .sort((a, b) => findOnsetStep(a.story) - findOnsetStep(b.story) || a.story.id - b.story.id)
    .map(({ story, heights }) =>
      renderStoryLink(
        story.id,
        "lane",
        view.selectedId,
        renderClippedText(getTitle(story)),
        createHtml("span", { class: "ridge" }, renderSparkline(heights, maxHeight)),
        renderSecondaryText(formatCompact(story.inSpan)),
      ),
    );
  const endTime = view.timeline.start + getDuration(view.timeline);
  const span = view.isPast
    ? `up to ${formatEventTime(Math.min(endTime, view.now), view.now)}`
    : "in this span";
  const note =
    visibleStories.length > 1 && `The ${visibleStories.length} largest ${span}, in order of arrival`;
  return [
    renderHeading(LANES_TITLE, renderSecondaryText(note)),
    rows,
    createHtml("div", { class: "lane" }, createHtml("span", {}), renderAxis(view.timeline, 8)),
  ];
}

// Returns the step at which `story` reaches 5% of its messages, which ignores early outliers.
function findOnsetStep(story) {
  let cumulativeCount = 0;
  return story.volume.findIndex((count) => (cumulativeCount += count) >= story.inSpan / 20);
}
