// Search what the familiar can recall in a channel, and mend it.
import { $, date, el, get, nameOf, names, post } from "./common.js";

export const isListed = (id) => [...$("where").options].some((option) => option.value === id);

export async function listChannels() {
  for (const { id, name } of await get("channels")) {
    names.set(id, name);
    if (!isListed(id)) $("where").append(new Option(name, id));
  }
}

export const forgetHits = () => $("hits").replaceChildren();

async function search() {
  await listChannels();
  const hits = await get("memory", { channel: $("where").value, query: $("query").value });
  $("hits").replaceChildren(...(hits.length ? hits.map(row) : [el("p.quiet", {}, "Nothing found.")]));
}

function row({ kind, id, channel, who, text, at }) {
  const words = el("div", {}, el("small", {}, kind === "note" ? id : `${who} · ${nameOf(channel)} · ${date(at)}`), el("p", {}, text));
  const buttons = el("nav");
  const button = (style, name, onclick) => el(`button.${style}`, { onclick }, name);
  const change = (text) => post("memory", { kind, id, channel, text }).then(search);
  const confirm = (first) => buttons.replaceChildren(first, button("cancel-change", "Cancel", search));
  function correct() {
    const editor = el("textarea", { value: text, ariaLabel: "Corrected text" });
    words.lastChild.replaceWith(editor);
    editor.focus();
    confirm(button("primary", "Save", () => change(editor.value)));
  }
  const remove = () => confirm(button("danger", "Delete for good", () => change(null)));
  if (kind === "note") buttons.append(el("small", {}, "Edit its file"));
  else buttons.append(button("correct", "Correct", correct), button("delete", "Delete", remove));
  return el("div.hit", {}, el("span.pill", {}, kind === "turn" ? "message" : kind), words, buttons);
}

$("where").onfocus = listChannels;
$("search").onsubmit = (event) => {
  event.preventDefault();
  search();
};
