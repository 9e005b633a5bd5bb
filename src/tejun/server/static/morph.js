// Changes a page into its fresh version in place, so that typing, focus, scrolling and what is open all stay.
// An element is known by its id or `data-key`. One with `data-keep` belongs to a script, and is left alone.

const NOT_THE_SERVERS = new Set(["open", "disabled", "aria-invalid", "style"]);

export function morph(old, fresh) {
  const focused = document.activeElement;
  update(old, fresh);
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

function update(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    updateAttributes(old, fresh);
    updateChildren(old, fresh);
  }
}

function updateAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (NOT_THE_SERVERS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function updateChildren(old, fresh) {
  const [present, wanted] = [old, fresh].map(childrenByKey);
  for (const [key, child] of present) if (!wanted.has(key)) child.remove();
  let next = old.firstChild;
  for (const [key, child] of wanted) {
    const kept = present.get(key);
    if (kept) update(kept, child);
    if (kept === next) next = next.nextSibling;
    else if (kept && old.moveBefore) old.moveBefore(kept, next);
    else old.insertBefore(kept ?? child, next);
  }
}

// Elements without a key are counted among their like, and a text goes by the element before it.
function childrenByKey(parent) {
  const [children, counts] = [new Map(), new Map()];
  let before = "";
  for (const child of parent.childNodes) {
    const isElement = child instanceof Element;
    const kind = isElement ? `${child.nodeName} ${child.id || child.dataset.key || child.className}` : `after ${before}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const key = `${kind} ${counts.get(kind)}`;
    children.set(key, child);
    if (isElement) before = key;
  }
  return children;
}
