// Keeps a page live and sends its forms to the API. The server renders and escapes all HTML; this only swaps it.

import { drawDiagram } from "./diagram.js";

const BUSY_MS = 700;
const IDLE_MS = 3000;
// After a click, buttons rest for this long, or its second half could land on a button that the first brought up.
const REST_MS = 600;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

const regions = (page) => [...page.querySelectorAll("[data-live]")];
// A region is replaced only when the server's version changes, so what is being typed or selected stays.
const served = new Map(regions(document).map((region) => [region.id, region.outerHTML]));
// A question keeps its form, with what was typed into it, also while the answer to another one runs.
const questions = new Map();
let timer;
let latestRequest = 0;
let isSending = false;
const requestKeys = new Map();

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
    for (const question of old.querySelectorAll(".approval")) questions.set(question.id, question);
    for (const question of fresh.querySelectorAll(".approval")) question.replaceWith(questions.get(question.id) ?? question);
    old.replaceWith(fresh);
  }
  setSending(isSending);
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
  const isGiven = (field) => field.value || "mayBeEmpty" in field.dataset;
  // A text area changes line endings, so a default that was left alone is not sent back.
  const given = fieldsOf(form).filter((field) => isGiven(field) && field.value !== field.defaultValue?.replace(/\r\n?/g, "\n"));
  const pair = (field) => `${JSON.stringify(field.dataset.field)}: ${"json" in field.dataset ? field.value : JSON.stringify(field.value)}`;
  return `{${given.map(pair).join(", ")}}`;
}

function fieldsOf(form) {
  return [...form.querySelectorAll("[data-field]")];
}

function bodyOf(form, submitter) {
  if (form.dataset.kind === "start") return `{"inputs": ${inputsOf(form)}}`;
  const parts = [...new FormData(form, submitter)].map((part) => part.map((text) => JSON.stringify(text)).join(": "));
  if (fieldsOf(form).length) parts.push(`"values": ${inputsOf(form)}`);
  return `{${parts.join(", ")}}`;
}

// The same request keeps its key, so that sending it again after a lost answer starts no second run.
function keyOf(body) {
  if (!requestKeys.has(body)) requestKeys.set(body, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return requestKeys.get(body);
}

function setSending(value) {
  isSending = value;
  for (const button of document.querySelectorAll("form[data-kind] button")) button.disabled = value;
}

function showMistakes(form, message, mistakes = {}) {
  for (const field of fieldsOf(form)) {
    const name = field.dataset.field;
    const note = field.closest("label").querySelector(".mistake");
    note.hidden = !Object.hasOwn(mistakes, name);
    note.textContent = note.hidden ? "" : `${name} ${mistakes[name]}`;
    field.setAttribute("aria-invalid", !note.hidden);
  }
  const invalid = form.querySelector('[aria-invalid="true"]');
  const problem = form.querySelector(".problem");
  problem.textContent = message;
  problem.hidden = !message || invalid !== null;
  invalid?.focus();
}

function showRefusal(message) {
  const notice = document.getElementById("refused");
  if (!notice) return;
  notice.textContent = message;
  notice.hidden = !message;
  if (message) notice.scrollIntoView({ block: "nearest" });
}

async function send(form, submitter) {
  const starts = form.dataset.kind === "start";
  const body = bodyOf(form, submitter);
  const headers = { "Content-Type": "application/json", ...(starts && { "Idempotency-Key": keyOf(body) }) };
  setSending(true);
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", headers, body });
    const answer = await response.json();
    // A question that is gone takes its form with it, so the reason stands outside.
    const isStale = response.status === 409 && form.matches(".approval");
    showRefusal(isStale ? `Your answer was not taken: ${answer.error}` : "");
    showMistakes(form, response.ok || isStale ? "" : answer.error, answer.fields);
    if (response.ok && starts) return location.assign(`/runs/${answer.run_id}`);
    if (response.ok || isStale) await refresh();
  } catch (error) {
    showMistakes(form, error instanceof TypeError ? "The server cannot be reached." : error.message);
  }
  setTimeout(setSending, REST_MS, false);
}

document.addEventListener("submit", (event) => {
  const { kind, confirm: question } = event.target.dataset;
  if (!kind) return;
  event.preventDefault();
  if (!isSending && (!question || confirm(question))) send(event.target, event.submitter);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-select]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  selectStep(link.dataset.select);
});

// The Back button can bring the page back as it was left, in the middle of starting a run.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  requestKeys.clear();
  setSending(false);
});

document.querySelector(".filters")?.addEventListener("change", (event) => event.currentTarget.submit());
document.addEventListener("visibilitychange", () => served.size && refresh());
settle();
