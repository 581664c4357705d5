// View options are stored in the URL and the scroll offset in the history entry, so both persist on reload.

const SPAN_NAMES = ["hour", "all"];
const ISO_TIME =
  /^(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:?\d\d)?)?)?)?$/;
const SCROLL_DEBOUNCE_MS = 100;

function readUrlOptions() {
  const parameters = new URLSearchParams(location.search);
  const span = SPAN_NAMES.indexOf(parameters.get("span"));
  return {
    filter: parameters.get("q") ?? "",
    language: parameters.get("language") ?? "",
    order: parameters.get("order"),
    span: span < 0 ? null : span,
    rows: Math.max(Number(parameters.get("rows")) || 0, ROWS_PER_PAGE),
    allAlerts: parameters.get("breaking") === "all",
    at: parameters.get("at") ?? "",
    id: /^#\d{1,15}$/.test(location.hash) ? Number(location.hash.slice(1)) : null,
  };
}

function writeUrlOptions({ filter, language, order, span, rows, allAlerts, at: timeText, id }) {
  const parameters = {
    q: filter,
    language,
    order,
    span: SPAN_NAMES[span],
    rows: rows > ROWS_PER_PAGE && rows,
    breaking: allAlerts && "all",
    at: timeText,
  };
  const url = new URL(location);
  url.search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  url.hash = id ?? "";
  history.replaceState(history.state, "", url.href.replaceAll("%3A", ":"));
}

// Parses ISO 8601 (UTC unless it has an offset) or epoch seconds or milliseconds. Otherwise returns null.
function parseTime(text) {
  if (/^\d{9,14}$/.test(text)) return Number(text) < 1e11 ? 1000 * Number(text) : Number(text);
  const parts = ISO_TIME.exec(text);
  if (!parts) return null;
  const [, year, month = "01", day = "01", clock = "00:00", zone = "Z"] = parts;
  const date = `${year}-${month}-${day}`;
  // An unescaped "+" in the query string is decoded as a space.
  const time = Date.parse(`${date}T${clock}${zone.replace(" ", "+")}`);
  // Date.parse accepts a day that the month does not have, and continues into the next month.
  return Number.isNaN(time) || new Date(date).getUTCDate() !== Number(day) ? null : time;
}

function persistScrollOffset() {
  history.scrollRestoration = "manual";
  const saveScrollOffset = () =>
    document.querySelector("main").hidden || history.replaceState({ scroll: scrollY }, "");
  let timer;
  addEventListener("scroll", () => {
    const { href } = location; // Back navigation may change the history entry before the timer fires.
    clearTimeout(timer);
    timer = setTimeout(() => href === location.href && saveScrollOffset(), SCROLL_DEBOUNCE_MS);
  });
  addEventListener("click", saveScrollOffset, { capture: true });
  addEventListener("beforeunload", saveScrollOffset);
}
