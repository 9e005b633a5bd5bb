// Reads flowcharts with the real Mermaid parser. Each line of stdin is one as a JSON string, and is answered
// by a line of JSON with its nodes, edges and subgraphs, or with the error.
import { createInterface } from "node:readline";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<!doctype html><body></body>");
Object.assign(globalThis, { window, document: window.document });
const { default: mermaid } = await import("mermaid");

// Mermaid keeps a character code such as #34; in a private spelling until it renders.
const decoded = (text) => text.replace(/ﬂ°°(\d+)¶ß/g, (_, code) => String.fromCodePoint(code));
const lines = (label) => (label ? label.split(/<br\/?>/).map(decoded) : []);

async function read(source) {
  await mermaid.parse(source);
  const { db } = await mermaid.mermaidAPI.getDiagramFromText(source);
  const subgraphs = db.getSubGraphs();
  const isNode = ({ id }) => !subgraphs.some((subgraph) => subgraph.id === id);
  return {
    nodes: [...db.getVertices().values()]
      .filter(isNode)
      .map(({ id, text, classes }) => ({ id, lines: lines(text), classes })),
    edges: db
      .getEdges()
      .map(({ start, end, text, stroke, style }) => ({ start, end, lines: lines(text), stroke, style: style ?? [] })),
    subgraphs: subgraphs.map(({ id, title, nodes }) => ({ id, title, members: nodes })),
  };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await read(JSON.parse(line)).catch((error) => ({ error: error.message }))));
}
