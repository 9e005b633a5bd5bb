// Keeps a page up to date, by fetching it again.

import { drawDiagram } from "./diagram.js";
import { morph } from "./morph.js";

const BUSY_MS = 700;
const IDLE_MS = 3000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const TROUBLES = { 401: "Signed out: reload to sign in", 404: "No longer on the server" };

const main = document.querySelector("main");
let timer;
let latestRequest = 0;

export function startRefreshing() {
  showTimes(main);
  scrollToEnd(main.querySelector(".log"));
  if (!main.matches("[data-live]")) return;
  document.addEventListener("visibilitychange", refresh);
  settle();
}

export async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const response = document.hidden ? null : await fetch(addressToFetch()).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => null) : null;
  if (request !== latestRequest) return;
  const notice = document.getElementById("offline");
  notice.hidden = document.hidden || html !== null;
  notice.textContent = TROUBLES[response?.status] ?? "Reconnecting…";
  if (html !== null) takeUp(new DOMParser().parseFromString(html, "text/html"));
  settle();
}

export async function show(address) {
  history.replaceState(null, "", address);
  scrollToEnd(main.querySelector(".log"));
  await refresh();
}

export async function selectStep(name) {
  const query = new URLSearchParams({ step: name });
  const steps = new URLSearchParams(location.search).get("steps");
  if (steps) query.set("steps", steps);
  await show(`?${query}`);
  const panel = document.getElementById("step");
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 160) panel.scrollIntoView({ behavior: "smooth" });
}

// While someone reads further up in a log, its first lines must not slide away.
function addressToFetch() {
  const [address, log] = [new URL(location), main.querySelector(".log")];
  if (log && !isAtEnd(log)) address.searchParams.set("log", log.dataset.start);
  return address;
}

function takeUp(page) {
  const [fresh, log] = [page.querySelector("main"), main.querySelector(".log")];
  const follows = !log || isAtEnd(log);
  document.title = page.title;
  showTimes(fresh);
  if (fresh.querySelector("[data-busy]")) holdQuestionsInUse(fresh);
  morph(main, fresh);
  if (follows || !log.isConnected) scrollToEnd(main.querySelector(".log"));
  document.dispatchEvent(new Event("refreshed"));
}

// A run that goes on after one answer lists no question, though the others will be back.
function holdQuestionsInUse(fresh) {
  for (const question of main.querySelectorAll(".approval")) {
    const isInUse = question.matches(":focus-within") || [...question.elements].some(isEdited);
    if (!isInUse || fresh.querySelector(`#${CSS.escape(question.id)}`)) continue;
    const copy = fresh.querySelector("#questions").appendChild(question.cloneNode(true));
    copy.toggleAttribute("data-held", true);
  }
}

function isEdited(field) {
  if (field.options) return [...field.options].some((option) => option.selected !== option.defaultSelected);
  return "defaultValue" in field && field.value !== field.defaultValue;
}

function settle() {
  drawDiagram(selectStep);
  timer = setTimeout(refresh, main.querySelector("[data-busy]") ? BUSY_MS : IDLE_MS);
}

function isAtEnd(log) {
  return log.scrollHeight - log.scrollTop - log.clientHeight < 4;
}

function scrollToEnd(log) {
  if (log) log.scrollTop = log.scrollHeight;
}

function showTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const moment = new Date(element.dateTime);
    element.textContent = element.matches("[data-clock]") ? moment.toTimeString().slice(0, 8) : fromNow(moment);
    element.title = moment.toLocaleString();
  }
}

function fromNow(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit);
  return seconds > 2 ? "in under a minute" : "just now";
}
