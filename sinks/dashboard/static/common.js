// What every part of the page uses. Text enters the page only as text nodes.

const token = new URLSearchParams(location.search).get("token");
export const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;
export const $ = (id) => document.getElementById(id);

/** `el("p.quiet", {title}, "words", child)` */
export function el(selector, { style, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  Object.assign(node.style, style);
  node.append(...children.filter(Boolean));
  return node;
}

async function answer(request) {
  const response = await request;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
export const get = (name, query) => answer(fetch(address(`/api/${name}`, query)));
export const post = (name, body) =>
  answer(fetch(address(`/api/${name}`), { method: "POST", body: JSON.stringify(body) }));

export const names = new Map();
export const nameOf = (channel) => names.get(channel) ?? channel;
export const duration = (s) => (s == null ? "–" : s < 1 ? `${Math.round(s * 1000)} ms` : `${s.toFixed(2)} s`);
export const dollars = (usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const clock = (at) => new Date(at * 1000).toLocaleTimeString([], { hour12: false });
export const date = (at) => new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
