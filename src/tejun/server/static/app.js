// What clicks and forms do. The server renders and escapes all HTML, and the scripts add only text.

import { submit } from "./forms.js";
import { selectStep, show, startRefreshing } from "./live.js";

const COPIED_MS = 1500;

// The text is selected as well, because a page on plain HTTP may not write to the clipboard.
async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  const isCopied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-select], [data-in-place], [data-copy]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target.matches("[data-copy]")) copy(target);
  else if (target.matches("[data-select]")) selectStep(target.dataset.select);
  else show(target.href);
});

// The second half of a double click could land on a button that the first brought up, however slow the server is.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (!event.target.dataset.kind) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

const filters = document.querySelector(".filters");
filters?.addEventListener("change", (event) => event.target.matches("select") && filters.submit());
// Back brings the filters as they were left, which is as they are on the page that they led to.
addEventListener("pageshow", () => filters?.reset());

startRefreshing();
