// The list of turns, and one turn's story.
import { $, clock, dollars, duration, el, get, nameOf } from "./common.js";
import { drawCharts } from "./charts.js";

const KEPT = 500, LISTED = 60;
const TONES = { decision: "decision", provider: "provider", model: "token", chunk: "chunk" };
const OUTCOMES = { answered: "ok", failed: "down", cancelled: "warn", interrupted: "warn" };
let turns = [], pinned = null, shown = null;

export function addTurns(more) {
  const byId = new Map([...turns, ...more].map((turn) => [turn.turn_id, turn]));
  turns = [...byId.values()].sort((a, b) => b.at - a.at).slice(0, KEPT);
  drawCharts(turns.toReversed());
  draw();
}

export function closePrompt() {
  shown = null;
  draw();
}

function draw() {
  const chosen = pinned ?? turns[0];
  $("turns").replaceChildren(...turns.slice(0, LISTED).map((turn) => row(turn, turn.turn_id === chosen.turn_id)));
  if (chosen && chosen.turn_id !== shown) {
    shown = chosen.turn_id;
    $("turn").replaceChildren(...story(chosen));
  }
}

const outcome = (turn) => el(`span.pill.${OUTCOMES[turn.outcome] ?? "idle"}`, {}, turn.outcome);

function row(turn, isChosen) {
  const onclick = () => {
    pinned = pinned?.turn_id === turn.turn_id ? null : turn;
    draw();
  };
  return el("button.plain.row", { onclick, ariaCurrent: String(isChosen) },
    el("span.quiet", {}, clock(turn.at)), el("span.said", {}, nameOf(turn.channel_id)), outcome(turn),
    el("span.quiet", {}, duration(turn.duration_s)));
}

function story(turn) {
  const figures = {
    "first token": duration(turn.first_token_s),
    "first message": duration(turn.first_message_s),
    "tokens in": `${turn.prompt_tokens} (${turn.cached_tokens} cached)`,
    "tokens out": `${turn.completion_tokens}`,
    cost: dollars(turn.usd),
  };
  return [
    el("div.heading", {}, el("h2", {}, turn.why), outcome(turn)),
    el("dl", {}, ...Object.entries(figures).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)))),
    waterfall(turn),
    prompt(turn),
  ];
}

function waterfall({ spans, duration_s }) {
  const whole = Math.max(duration_s, ...spans.map(([, start, length]) => start + length), 0.001);
  return el("div.waterfall", {}, ...spans.toSorted((a, b) => a[1] - b[1]).flatMap(([name, start, length, status]) => {
    const tone = ["ok", "yes", "no"].includes(status) ? TONES[name.split(" ")[0]] : "cancel";
    const style = { left: `${(start / whole) * 100}%`, width: `${(length / whole) * 100}%` };
    return [el("span.said", {}, name), el("div", {}, el(`i.${tone}`, { style })),
      el("span.quiet", {}, `${status === "ok" ? "" : `${status} · `}${duration(length)}`)];
  }));
}

function prompt(turn) {
  const body = el("div.prompt");
  const message = ({ role, text }) => el("div", {}, el("b", {}, role), el("pre", {}, text));
  async function ontoggle() {
    if (!this.open) return;
    pinned = turn;
    const messages = await get("prompt", { turn: turn.turn_id });
    body.replaceChildren(...(messages?.map(message) ?? [el("p.quiet", {}, "This turn made no prompt, or it is no longer kept.")]));
  }
  const cut = turn.cut.length ? `the budget shortened or dropped ${turn.cut.join(", ")}` : "the budget dropped nothing";
  return el("details", { ontoggle }, el("summary", {}, "The exact prompt ", el("span.quiet", {}, `· ${cut}`)), body);
}
