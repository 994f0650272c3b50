// Show each line that is on air for about as long as it takes to read.
import { $, address } from "./common.js";

const LINGER_MS = 3000, MS_A_CHARACTER = 70, RECONNECT_MS = 3000;
let clearing;

function show({ text = "" }) {
  $("caption").textContent = text;
  clearTimeout(clearing);
  if (text) clearing = setTimeout(show, LINGER_MS + text.length * MS_A_CHARACTER, {});
}

function listen() {
  const feed = new EventSource(address("/overlay/events"));
  feed.onopen = () => (document.body.className = "live");
  feed.onmessage = ({ data }) => JSON.parse(data).forEach(show);
  feed.onerror = () => feed.readyState === EventSource.CLOSED && setTimeout(listen, RECONNECT_MS);
}
listen();
