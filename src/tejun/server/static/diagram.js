// Draws the page's Mermaid text. Mermaid is large, so it is loaded only here, and the page works without it.

import { Zoom } from "./zoom.js";

// style.css colours these instead, to suit the theme.
const STATUS_STYLES = /^ *classDef (succeeded|failed|running|waiting|skipped|cancelled|interrupted|pending) .*$/gm;

const dark = matchMedia("(prefers-color-scheme: dark)");
const loads = new Map();
const zooms = new WeakMap();
let drawing = Promise.resolve();
let drawn;
let drawings = 0;

export function drawDiagram(onSelect) {
  const target = document.getElementById("diagram");
  if (!target) return;
  dark.onchange = () => drawDiagram(onSelect);
  drawing = drawing.then(() => draw(target, onSelect)).then(() => showParts(true), () => showParts(false));
}

function showParts(isDrawn) {
  for (const part of document.querySelectorAll("#drawing > [data-keep]")) part.hidden = isDrawn === (part.id === "no-diagram");
}

async function draw(target, onSelect) {
  const source = document.getElementById("diagram-source");
  const { script, steps } = source.dataset;
  if (!window.mermaid && !loads.has(script)) loads.set(script, load(source.dataset));
  await loads.get(script);
  const wanted = `${dark.matches} ${source.textContent}`;
  if (wanted !== drawn || !target.firstElementChild) {
    mermaid.initialize(configuration());
    const { svg } = await mermaid.render(`drawing-${++drawings}`, source.textContent.replace(STATUS_STYLES, ""));
    drawn = wanted;
    showParts(true);
    put(target, svg, JSON.parse(steps), onSelect);
  }
  const selected = document.getElementById("step")?.dataset.step;
  for (const node of target.querySelectorAll("[data-step]")) node.classList.toggle("selected", node.dataset.step === selected);
}

// In place of the last drawing, with its scrolling and focus.
function put(target, svg, steps, onSelect) {
  const { scrollLeft, scrollTop } = target;
  const focused = target.querySelector(":focus")?.dataset.step;
  const isFirst = !zooms.has(target);
  if (isFirst) zooms.set(target, new Zoom(target, document.getElementById("zoom")));
  const zoom = zooms.get(target);
  target.innerHTML = svg;
  zoom.apply();
  if (target.classList.contains("clickable")) wire(target, steps, onSelect);
  target.scrollTo(scrollLeft, scrollTop);
  if (focused) target.querySelector(`[data-step="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  if (!isFirst) return;
  zoom.setWide(zoom.isTooWide());
  const [topmost] = [...target.querySelectorAll(".node")].sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y);
  reveal(target, target.querySelector("[data-step]:is(.running, .waiting, .failed)") ?? topmost);
}

// Scrolls the diagram alone; scrollIntoView would move the page as well.
function reveal(target, node) {
  const [frame, box] = [target, node].map((each) => each.getBoundingClientRect());
  target.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, Math.max(box.bottom - frame.bottom + 80, 0));
}

function load({ script: src, integrity }) {
  return new Promise((onload, onerror) => {
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { integrity, crossOrigin: "anonymous", onload, onerror, src }));
  });
}

function configuration() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  return {
    startOnLoad: false,
    securityLevel: "strict",
    suppressErrorRendering: true,
    theme: "base",
    flowchart: { rankSpacing: 32, nodeSpacing: 32, padding: 10, wrappingWidth: 240 },
    themeVariables: {
      darkMode: dark.matches,
      fontFamily: style.fontFamily,
      fontSize: "14px",
      primaryColor: colour("sunken"),
      primaryTextColor: colour("text"),
      primaryBorderColor: colour("muted"),
      lineColor: colour("muted"),
      edgeLabelBackground: colour("card"),
      titleColor: colour("muted"),
    },
  };
}

function wire(svg, steps, onSelect) {
  for (const node of svg.querySelectorAll("g.node")) {
    const step = steps[node.id.match(/flowchart-(n\d+)-/)?.[1]];
    if (!step) continue;
    node.dataset.step = step;
    node.setAttribute("role", "button");
    node.setAttribute("tabindex", "0");
    node.addEventListener("click", () => onSelect(step));
    node.addEventListener("keydown", (event) => event.key === "Enter" && onSelect(step));
  }
}
