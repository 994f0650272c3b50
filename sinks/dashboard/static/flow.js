// The graph as it is composed, and a lane of marbles for each channel.
import { $, el, get, nameOf, names } from "./common.js";

const WINDOW_MS = 30_000, MAX_MARBLES = 300, MAX_LANES = 12;
const TONES = { input: "input", decision: "decision", provider: "providers", token: "tokens", chunk: "chunks", cancel: "cancelled" };
const ROWS = { input: 0, change: 0, decision: 1, provider: 2, token: 3, chunk: 4, cancel: 5 };
const lanes = new Map();
let shown = "", stages = new Map();

$("legend").append(...Object.entries(TONES).map(([tone, name]) => el(`li.dot.${tone}`, {}, name)));

export async function showGraph(channel = shown) {
  shown = channel;
  const { name, layout } = await get("channel", { id: channel });
  if (channel !== shown) return;
  $("graph-of").textContent = name && `as composed for ${name}`;
  const node = ({ stage, parts }) => el("li", {}, el("b", {}, stage), parts.length && el("small", {}, parts.join(" · ")));
  stages = new Map(layout.map((each) => [each.stage, node(each)]));
  $("graph").replaceChildren(...stages.values());
}

function openLane(channel) {
  const label = el("button.plain", { title: "Show this channel's graph", onclick: () => showGraph(channel) }, nameOf(channel));
  const track = el("div.track"), heard = el("p.said"), said = el("p.said");
  const lane = { track, heard, said, row: el("div.lane", {}, label, track, el("div", {}, heard, said)) };
  if (lanes.size >= MAX_LANES) {
    const [idlest, { row }] = lanes.entries().next().value;
    row.remove();
    lanes.delete(idlest);
  }
  $("lanes").append(lane.row);
  get("channel", { id: channel }).then(({ name }) => names.set(channel, (label.textContent = name)));
  if (!shown) showGraph(channel);
  return lane;
}

export function roll({ channel, stage, tone, label, at, who, text }) {
  const lane = lanes.get(channel) ?? openLane(channel);
  lanes.delete(channel);
  lanes.set(channel, lane);
  if (tone === "change" || who) erase(lane);
  if (text) lane[who ? "heard" : "said"].replaceChildren(el("b", {}, who ?? $("name").textContent), text);
  const marble = el(`i.marble.${tone}`, { title: label || tone, style: { top: `${ROWS[tone] * 11 + 2}px` } });
  lane.track.append(marble);
  if (lane.track.childElementCount > MAX_MARBLES) lane.track.firstChild.remove();
  const rolling = marble.animate({ left: ["99%", "0%"] }, WINDOW_MS);
  rolling.currentTime = Math.max(0, Date.now() - at * 1000);
  rolling.onfinish = () => marble.remove();
  const glow = getComputedStyle(marble).backgroundColor;
  if (channel === shown) stages.get(stage)?.animate([{ offset: 0, borderColor: glow, boxShadow: `0 0 10px -2px ${glow}` }], 2000);
}

function erase({ heard, said }) {
  heard.replaceChildren();
  said.replaceChildren();
}

export const forgetLanes = () => lanes.forEach(erase);
