// Time series charts. The SVG scales to its container and labels are HTML, so a resize needs no redraw.

const TICK_INTERVALS = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * 1000),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  ...[1, 2, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 4, 7, 14].map((n) => n * DAY),
];
const TICK_MONTH_COUNTS = [1, 2, 3, 6, 12, 24, 60, 120, 240];
const MEAN_MONTH = (365.25 / 12) * DAY;

const smoothValues = (values) =>
  values.map((value, index) => ((values[index - 1] ?? value) + 2 * value + (values[index + 1] ?? value)) / 4);

// Splits `values` at each null into segments of consecutive points, scaled so that `maxValue` is the top.
function splitSegments(values, maxValue) {
  const segments = [[]];
  values.forEach((value, index) => {
    const y = (100 - (100 * value) / maxValue).toFixed(1);
    if (value === null) return segments.push([]);
    if (index === 0) segments.at(-1).push([0, y]);
    segments.at(-1).push([index + 0.5, y]);
    if (index === values.length - 1) segments.at(-1).push([index + 1, y]);
  });
  return segments.filter((segment) => segment.length);
}

function renderPlot(series, maxValue) {
  const shapes = series.map(({ values, kind = "" }) => {
    const segments = splitSegments(values, maxValue || 1);
    const line = segments.map((segment) => `M${segment.join("L")}h0`).join("");
    const area = segments.map((segment) => `M${segment[0][0]},100L${segment.join("L")}V100Z`).join("");
    return createSvg(
      "g",
      { class: kind },
      createSvg("path", { class: "area", d: area }),
      createSvg("path", { class: "line", d: line }),
    );
  });
  const viewBox = `0 0 ${series[0].values.length} 100`;
  return createSvg(
    "svg",
    { class: "plot", viewBox, preserveAspectRatio: "none", "aria-hidden": true },
    shapes,
  );
}

// Renders `rates` only at and next to the steps that have messages.
function renderSparkline(rates, maxValue = Math.max(...rates)) {
  const values = rates.map((rate, index) => (rate || rates[index - 1] || rates[index + 1] ? rate : null));
  return renderPlot([{ values }], maxValue);
}

// Returns [time, label] pairs at the shortest round interval that gives at most `maxTicks` in `duration`.
function computeTicks(start, duration, maxTicks) {
  const listMultiples = (first, step) =>
    Array.from({ length: maxTicks + 2 }, (_, index) => (Math.floor(first / step) + index) * step);
  const interval = TICK_INTERVALS.find((candidate) => duration / candidate <= maxTicks);
  if (interval) {
    const format = (time) => (interval < MINUTE ? formatSecond : time % DAY ? formatMinute : formatDay)(time);
    return listMultiples(start, interval).map((time) => [time, format(time)]);
  }
  const minMonthCount = duration / MEAN_MONTH / maxTicks;
  const monthCount = TICK_MONTH_COUNTS.find((count) => count >= minMonthCount) ?? Math.ceil(minMonthCount);
  return listMultiples(start / MEAN_MONTH, monthCount)
    .map((month) => Date.UTC(1970, month))
    .map((time) => [time, formatMonth(time)]);
}

function renderAxis(timeline, maxTicks) {
  const duration = getDuration(timeline);
  const labels = computeTicks(timeline.start, duration, maxTicks).map(([time, label]) => {
    const fraction = (time - timeline.start) / duration;
    const isInside = fraction > 0.03 && fraction < 0.97;
    return isInside && createHtml("span", { style: { left: `${100 * fraction}%` } }, label);
  });
  return createHtml("div", { class: "axis" }, labels);
}

// The corner label shows the y-axis maximum, or the values under the pointer.
function renderChart(series, timeline, format, minScale = 0) {
  const maxValue = Math.max(minScale, ...series.flatMap(({ values }) => values));
  const steps = timeline.messages.length;
  function onpointermove(event) {
    const [, cornerLabel, cursor] = event.currentTarget.children;
    const box = event.currentTarget.getBoundingClientRect();
    const index = Math.min(
      Math.max(Math.floor(((event.clientX - box.left) / box.width) * steps), 0),
      steps - 1,
    );
    const formattedValues = series.map(({ values }) =>
      values[index] === null ? "–" : format(values[index]),
    );
    const time = formatDateTime(timeline.start + index * timeline.step);
    cornerLabel.textContent = `${time}: ${formattedValues.join(" / ")}`;
    cursor.style.left = `${(100 * (index + 0.5)) / steps}%`;
  }
  const onpointerleave = (event) => (event.currentTarget.children[1].textContent = format(maxValue));
  const overlays = [
    createHtml("span", { class: "top" }, format(maxValue)),
    createHtml("span", { class: "cursor" }),
  ];
  return [
    createHtml(
      "div",
      { class: "chart", onpointermove, onpointerleave },
      renderPlot(series, maxValue),
      overlays,
    ),
    renderAxis(timeline, 6),
  ];
}
