// Number and time formatting. Times are event times, displayed in UTC.

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const INTEGER_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const formatInteger = (value) => INTEGER_FORMAT.format(value);
const formatCompact = (value) =>
  value >= 10 && value < 10_000
    ? formatInteger(value)
    : COMPACT_FORMAT.format(value < 10 ? +value.toPrecision(2) : value);
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (fraction) => `${+(100 * fraction).toFixed(fraction < 0.1 ? 1 : 0)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function createTimeFormatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => format.format(time);
}

const formatMinute = createTimeFormatter({ timeStyle: "short" });
const formatSecond = createTimeFormatter({ timeStyle: "medium" });
const formatDay = createTimeFormatter({ day: "numeric", month: "short" });
const formatDate = createTimeFormatter({ dateStyle: "medium" });
const formatMonth = createTimeFormatter({ month: "short", year: "numeric" });
const formatDateTime = createTimeFormatter({ dateStyle: "medium", timeStyle: "medium" });

function formatEventTime(time, now) {
  if (Math.abs(now - time) > 300 * DAY) return formatDate(time);
  return Math.floor(time / DAY) === Math.floor(now / DAY)
    ? formatMinute(time)
    : `${formatDay(time)} ${formatMinute(time)}`;
}

function formatDuration(milliseconds) {
  if (milliseconds < 2 * MINUTE) return `${Math.round(milliseconds / 1000)} s`;
  if (milliseconds < 2 * HOUR) return `${Math.round(milliseconds / MINUTE)} min`;
  return milliseconds < 2 * DAY
    ? `${Math.round(milliseconds / HOUR)} hours`
    : `${formatInteger(milliseconds / DAY)} days`;
}

function renderTrend(story) {
  if (story.retired) return renderSecondaryText("retired");
  if (story.trend === undefined) return renderSecondaryText("–");
  const [className, arrow] =
    story.trend >= 1.25 ? ["rising", "▲ "] : story.trend <= 0.8 ? ["falling", "▼ "] : ["", ""];
  const title = "Its rate now, over its own past rate";
  const ratio = story.trend < 0.1 ? "<0.1" : story.trend.toFixed(story.trend < 10 ? 1 : 0);
  return createHtml("span", { class: className, title }, `${arrow}${ratio}×`);
}
