// Pans and zooms a drawing in its frame. The frame scrolls, so touch and the arrow keys pan it by themselves.

// Below this, the smallest type would be under 11 pixels.
const READABLE = 0.92;
const [SMALLEST, LARGEST, STEP] = [0.1, 3, 1.25];
const DRAG_PIXELS = 5;

export class Zoom {
  #frame;
  // Null until a person chooses one.
  #scale = null;

  constructor(frame, buttons) {
    this.#frame = frame;
    buttons.addEventListener("click", (event) => this.#press(event.target));
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.#drag(event));
    addEventListener("resize", () => this.apply());
  }

  apply() {
    const svg = this.#frame.querySelector("svg");
    if (!svg) return;
    const { width, height } = svg.viewBox.baseVal;
    const scale = this.#current();
    Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px`, maxWidth: "none" });
  }

  isTooWide() {
    return this.#fitting().across < READABLE;
  }

  setWide(isWide) {
    document.body.classList.toggle("wide-diagram", isWide);
    document.querySelector("[data-zoom=wide]").setAttribute("aria-pressed", isWide);
    this.apply();
  }

  #current() {
    return this.#scale ?? Math.min(Math.max(this.#fitting().across, READABLE), 1);
  }

  #fitting() {
    const { width, height } = this.#frame.querySelector("svg").viewBox.baseVal;
    const style = getComputedStyle(this.#frame);
    const padding = 2 * parseFloat(style.paddingLeft) + 1;
    return { across: (this.#frame.clientWidth - padding) / width, down: (parseFloat(style.maxHeight) - padding) / height };
  }

  #press(button) {
    const { across, down } = this.#fitting();
    const scales = { in: this.#current() * STEP, out: this.#current() / STEP, fit: Math.min(across, down, 1) };
    const { x, y, width, height } = this.#frame.getBoundingClientRect();
    if (button.dataset.zoom === "wide") this.setWide(!document.body.matches(".wide-diagram"));
    else if (button.dataset.zoom) this.#zoomAround(scales[button.dataset.zoom], x + width / 2, y + height / 2);
  }

  // A pinch on a touchpad arrives as the wheel with Ctrl.
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.#zoomAround(this.#current() * STEP ** Math.max(-1, Math.min(-event.deltaY / 25, 1)), event.clientX, event.clientY);
  }

  #zoomAround(scale, x, y) {
    const svg = this.#frame.querySelector("svg");
    const before = svg.getBoundingClientRect();
    this.#scale = Math.min(Math.max(scale, SMALLEST), LARGEST);
    this.apply();
    const after = svg.getBoundingClientRect();
    const growth = after.width / before.width;
    this.#frame.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
  }

  // Once the frame has captured the pointer, letting go is no click on a step.
  #drag(down) {
    if (down.pointerType !== "mouse" || down.button) return;
    const frame = this.#frame;
    const { scrollLeft, scrollTop } = frame;
    if (down.target === frame && (down.offsetX > frame.clientWidth || down.offsetY > frame.clientHeight)) return;
    frame.onpointermove = ({ clientX, clientY, buttons }) => {
      const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
      if (!buttons) return void (frame.onpointermove = null);
      if (Math.hypot(dx, dy) < DRAG_PIXELS) return;
      frame.setPointerCapture(down.pointerId);
      frame.scrollTo(scrollLeft - dx, scrollTop - dy);
    };
  }
}
