// The feed, the desk and health.
import { $, address, el, get, nameOf, post } from "./common.js";
import { forgetLanes, roll, showGraph } from "./flow.js";
import { forgetHits, isListed, listChannels } from "./memory.js";
import { addTurns, closePrompt } from "./turns.js";

const HEALTH_EVERY_MS = 5000;
const command = (action, turn_id) => post("desk", { action, turn_id }).then(showDesk);
const isOn = (id) => $(id).ariaPressed === "true";

function showDesk({ muted, approval, held }) {
  if (approval !== isOn("approval")) showGraph();
  $("mute").ariaPressed = muted;
  $("mute").textContent = muted ? "Muted" : "Mute";
  $("approval").ariaPressed = approval;
  $("held").replaceChildren(...held.map(({ turn, channel, text }) => el("section.hit", {},
    el("span.pill.warn", {}, "waiting"), el("div", {}, el("small", {}, nameOf(channel)), el("p", {}, text)),
    el("nav", {}, el("button.primary", { onclick: () => command("approve", turn) }, "Approve"),
      el("button.reject", { onclick: () => command("reject", turn) }, "Reject")))));
}

async function showHealth() {
  const { name, health } = await get("state");
  $("name").textContent = name;
  document.title = `${name} · Familiar Flow`;
  $("health").replaceChildren(...health.map(({ name, state, detail }) => el(`li.dot.${state}`, {}, name, el("small", {}, detail))));
}

function dropOldWords() {
  forgetLanes();
  closePrompt();
}

function forget() {
  dropOldWords();
  forgetHits();
}

function showLink(text, state) {
  Object.assign($("link"), { textContent: text, className: `pill ${state}` });
}

const feed = new EventSource(address("/api/events"));
feed.onopen = async () => {
  await Promise.all([showHealth(), showGraph(), listChannels()]);
  addTurns(await get("turns"));
  showLink("live", "ok");
};
feed.onerror = () => {
  forget(); // the page would miss a request to forget
  showLink(feed.readyState === EventSource.CLOSED ? "restarted: open the new link" : "offline", "down");
};
feed.onmessage = ({ data }) => {
  const items = JSON.parse(data), turns = items.filter((item) => item.kind === "turn");
  for (const item of items) ({ marble: roll, desk: showDesk, corrected: dropOldWords, forgotten: forget })[item.kind]?.(item);
  if (turns.length) addTurns(turns);
  if (!turns.every((turn) => isListed(turn.channel_id))) listChannels();
};
setInterval(() => feed.readyState === EventSource.OPEN && !document.hidden && showHealth(), HEALTH_EVERY_MS);

$("mute").onclick = () => command(isOn("mute") ? "unmute" : "mute");
$("skip").onclick = () => command("skip");
$("approval").onclick = () => command(isOn("approval") ? "approval_off" : "approval_on");

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
$("theme").onclick = () => (localStorage.theme = root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark");

addEventListener("unhandledrejection", ({ reason }) => ($("problem").textContent = reason.message));
addEventListener("click", () => $("problem").replaceChildren());
