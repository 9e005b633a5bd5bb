// Keeps a page live and sends its forms to the API. The server renders and escapes all HTML; this only swaps it.

import { drawDiagram } from "./diagram.js";

const BUSY_MS = 700;
const IDLE_MS = 3000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

const regions = (page) => [...page.querySelectorAll("[data-live]")];
// A region is replaced only when the server's version changes, so what is being typed or selected stays.
const served = new Map(regions(document).map((region) => [region.id, region.outerHTML]));
let timer;
let latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => null) : null;
  if (request !== latestRequest) return;
  if ([401, 404].includes(response?.status)) return location.reload();
  document.getElementById("offline").hidden = document.hidden || html !== null;
  if (html !== null) swap(new DOMParser().parseFromString(html, "text/html"));
  settle();
}

function swap(page) {
  document.title = page.title;
  for (const fresh of regions(page)) {
    const old = document.getElementById(fresh.id);
    if (!old) return location.reload();
    if (served.get(fresh.id) === fresh.outerHTML) continue;
    served.set(fresh.id, fresh.outerHTML);
    if (old.dataset.step === fresh.dataset.step) {
      for (const opened of old.querySelectorAll("details[open]")) fresh.querySelector(`#${opened.id}`)?.toggleAttribute("open", true);
    }
    old.replaceWith(fresh);
  }
}

function settle() {
  for (const time of document.querySelectorAll("time")) showTime(time);
  drawDiagram(selectStep);
  if (served.size) timer = setTimeout(refresh, document.querySelector("[data-busy]") ? BUSY_MS : IDLE_MS);
}

function showTime(element) {
  const moment = new Date(element.dateTime);
  const seconds = (moment - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  const soon = seconds > 2 ? "in under a minute" : "just now";
  const text = unit ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit) : soon;
  if (element.textContent !== text) element.textContent = text;
  element.title = moment.toLocaleString();
}

async function selectStep(name) {
  history.replaceState(null, "", `?${new URLSearchParams({ step: name })}`);
  await refresh();
  const panel = document.getElementById("step");
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 160) panel.scrollIntoView({ behavior: "smooth" });
}

// Built as text: the server converts each value to its declared type, and JavaScript would round a long number.
function inputsOf(form) {
  const all = form.querySelector("[data-all-inputs]");
  if (all) return all.value.trim() || "{}";
  const given = [...form.querySelectorAll("[name]")].filter((field) => field.value || "mayBeEmpty" in field.dataset);
  const pair = (field) => `${JSON.stringify(field.name)}: ${"json" in field.dataset ? field.value : JSON.stringify(field.value)}`;
  return `{${given.map(pair).join(", ")}}`;
}

async function send(form, submitter) {
  const starts = form.dataset.kind === "start";
  const body = starts ? `{"inputs": ${inputsOf(form)}}` : JSON.stringify(Object.fromEntries(new FormData(form, submitter)));
  const problem = form.querySelector(".problem");
  const buttons = form.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    problem.hidden = true;
    if (starts) location.assign(`/runs/${answer.run_id}`);
    else await refresh();
  } catch (error) {
    problem.textContent = error instanceof TypeError ? "The server cannot be reached." : error.message;
    problem.hidden = false;
  }
  for (const button of buttons) button.disabled = false;
}

document.addEventListener("submit", (event) => {
  const { kind, confirm: question } = event.target.dataset;
  if (!kind) return;
  event.preventDefault();
  if (!question || confirm(question)) send(event.target, event.submitter);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-select]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  selectStep(link.dataset.select);
});

document.querySelector(".filters")?.addEventListener("change", (event) => event.currentTarget.submit());
document.addEventListener("visibilitychange", () => served.size && refresh());
settle();
