// Conversion of per-step counts to rates, and selection of the rate unit.

const RATE_UNITS = [
  { name: "a minute", minutes: 1 },
  { name: "an hour", minutes: 60 },
  { name: "a day", minutes: 24 * 60 },
  { name: "a week", minutes: 7 * 24 * 60 },
];
const MIN_MESSAGES_FOR_RATE = 4;

const getDuration = (timeline) => timeline.messages.length * timeline.step;

// Returns the elapsed milliseconds of the last step, which is incomplete.
function getLastStepDuration({ timeline, now }) {
  const elapsed = now - (timeline.start + getDuration(timeline) - timeline.step);
  return Math.min(Math.max(elapsed, 0), timeline.step);
}

// Returns messages per minute over the `steps` steps that end at `stepIndex`.
function computeRate(counts, stepIndex, steps, view) {
  const firstIndex = Math.max(stepIndex + 1 - steps, 0);
  const lastStepDuration =
    stepIndex > firstIndex && stepIndex === counts.length - 1
      ? getLastStepDuration(view)
      : view.timeline.step;
  return (
    (sum(counts.slice(firstIndex, stepIndex + 1)) * MINUTE) /
    ((stepIndex - firstIndex) * view.timeline.step + lastStepDuration)
  );
}

// Returns a per-minute rate for each step, averaged over the median gap between non-empty steps.
function computeRatesPerMinute(counts, view) {
  const nonEmptySteps = counts.flatMap((count, stepIndex) => (count ? [stepIndex] : []));
  const gaps = nonEmptySteps.slice(1).map((stepIndex, index) => stepIndex - nonEmptySteps[index]);
  const medianGap = gaps.length > 1 ? gaps.sort((a, b) => a - b)[(gaps.length - 1) >> 1] : 1;
  return counts.map((_, stepIndex) => {
    if (stepIndex === counts.length - 1 && medianGap === 1) return computeRate(counts, stepIndex, 2, view);
    return (
      (sum(counts.slice(Math.max(stepIndex + 1 - medianGap, 0), stepIndex + 1)) * MINUTE) /
      (medianGap * view.timeline.step)
    );
  });
}

// Returns the rate over the last two steps, extended back to include MIN_MESSAGES_FOR_RATE messages.
function computeLatestRate(counts, view) {
  const lastIndex = counts.length - 1;
  let steps = 2;
  while (steps <= lastIndex && sum(counts.slice(-steps)) < MIN_MESSAGES_FOR_RATE) steps += 1;
  if (steps === 2) return computeRate(counts, lastIndex, steps, view);
  // The interval starts at a message, so that message is not counted.
  const gaps = Math.max(sum(counts.slice(-steps)) - 1, 1);
  return (gaps * MINUTE) / ((steps - 1) * view.timeline.step + getLastStepDuration(view));
}

function selectRateUnit(rates) {
  const meanRate = sum(rates) / rates.filter(Boolean).length || 1;
  return RATE_UNITS.find((unit) => meanRate * unit.minutes >= 0.95) ?? RATE_UNITS.at(-1);
}

function createRateFormatter(rates) {
  const unit = selectRateUnit(rates);
  return (rate) => `${formatCompact(rate * unit.minutes)} ${unit.name}`;
}
