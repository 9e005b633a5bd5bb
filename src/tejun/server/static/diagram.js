// Draws the page's Mermaid text. Mermaid is large, so it is loaded only here, and the page works without it.

const MIN_SCALE = 0.7;
// style.css colours these instead, to suit the theme.
const STATUS_STYLES = /^ *classDef (succeeded|failed|running|waiting|skipped|cancelled|interrupted|pending) .*$/gm;

const dark = matchMedia("(prefers-color-scheme: dark)");
let loading;
let drawing = Promise.resolve();
let drawn;
let drawings = 0;

export function drawDiagram(onSelect) {
  const target = document.getElementById("diagram");
  if (!target) return;
  dark.onchange = () => drawDiagram(onSelect);
  drawing = drawing.then(() => draw(target, onSelect)).catch(() => {
    target.textContent = "The diagram could not be drawn. Without internet access, set TEJUN_MERMAID to a copy of mermaid.min.js.";
  });
}

async function draw(target, onSelect) {
  await (loading ??= load(target.dataset));
  const source = document.querySelector("#diagram-source pre");
  const wanted = `${dark.matches} ${source.textContent}`;
  if (wanted !== drawn) {
    const isFirst = !drawn;
    drawn = wanted;
    mermaid.initialize(configuration());
    target.innerHTML = (await mermaid.render(`drawing-${++drawings}`, source.textContent.replace(STATUS_STYLES, ""))).svg;
    const svg = target.firstElementChild;
    svg.style.minWidth = `${svg.viewBox.baseVal.width * MIN_SCALE}px`;
    if (target.classList.contains("clickable")) wire(svg, JSON.parse(source.dataset.steps), onSelect);
    if (isFirst) reveal(target, svg.querySelector("[data-step]:is(.running, .waiting, .failed)") ?? svg.querySelector(".node"));
  }
  const selected = document.getElementById("step")?.dataset.step;
  for (const node of target.querySelectorAll("[data-step]")) node.classList.toggle("selected", node.dataset.step === selected);
}

// Scrolls the diagram alone; scrollIntoView would move the page as well.
function reveal(target, node) {
  const [frame, box] = [target, node].map((each) => each.getBoundingClientRect());
  target.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, Math.max(box.bottom - frame.bottom + 80, 0));
}

function load({ script: src, integrity = "" }) {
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
