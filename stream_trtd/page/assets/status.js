// The status indicator: connection state, age of the overview, and the reason it is stale.

const IDLE_THRESHOLD_MS = 20_000;

function getStatus(state) {
  if (report) return ["", "Report"];
  if (state.paused) return ["", "Paused"];
  const cause = state.failure ?? state.problem;
  if (state.updatedAt === null) return cause ? ["lost", cause] : ["", "Connecting"];
  const age = Date.now() - state.updatedAt;
  if (cause) return ["lost", `${cause} · this view is ${formatDuration(age)} old`];
  if (!state.overview.timelines.length) return ["", "Waiting for messages"];
  return age > IDLE_THRESHOLD_MS ? ["", `Nothing new for ${formatDuration(age)}`] : ["live", "Live"];
}

function drawStatus(state) {
  const [className, text] = getStatus(state);
  getElement("status").className = className;
  updateChildren(getElement("status"), text);
  document.body.classList.toggle("stale", state.failure !== null && !state.paused);
}
