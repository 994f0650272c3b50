// Latency, cache hits and spending over the kept turns, in equal slices of time.
import { $, date, dollars, duration, el, percent } from "./common.js";

const MIN_SLICES = 12, MAX_SLICES = 36;
const sum = (turns, field) => turns.reduce((total, turn) => total + turn[field], 0);

function median(turns) {
  const waits = turns.map((turn) => turn.first_message_s).filter((s) => s != null).sort((a, b) => a - b);
  return waits[waits.length >> 1] ?? null;
}

const cached = (turns) => (sum(turns, "prompt_tokens") ? sum(turns, "cached_tokens") / sum(turns, "prompt_tokens") : null);
const CHARTS = [
  ["Median time to first message", "input", median, duration],
  ["Prompt tokens from cache", "provider", cached, percent],
  ["Spent on these turns", "token", (turns) => (turns.length ? sum(turns, "usd") : null), dollars],
];

export function drawCharts(turns) {
  const start = turns[0]?.at, length = turns.at(-1)?.at - start || 1;
  const count = Math.min(MAX_SLICES, Math.max(MIN_SLICES, turns.length)), slices = Array.from({ length: count }, () => []);
  for (const turn of turns) slices[Math.min(count - 1, Math.floor(((turn.at - start) / length) * count))].push(turn);
  $("charts").replaceChildren(...CHARTS.map(([title, tone, measure, format]) => {
    const values = slices.map(measure), top = Math.max(...values) || 1, overall = measure(turns);
    const bar = (value, index) => value == null ? el("i") : el(`i.${tone}`,
      { title: `${format(value)}, ${date(slices[index][0].at)}`, style: { height: percent(value / top) } });
    return el("section", {},
      el("div", {}, el("h2", {}, title), el("strong", {}, overall == null ? "–" : format(overall)),
        el("small", {}, turns.length ? `since ${date(start)}` : "no turns yet")),
      el("div.bars", {}, ...values.map(bar)));
  }));
}
