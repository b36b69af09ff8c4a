// Panning is the browser's own scrolling, so that the keyboard and touch work as elsewhere.
class Viewport {
  constructor(frame, svg) {
    Object.assign(this, { frame, svg, scale: 1 });
    frame.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    frame.addEventListener("pointerdown", () => (this.dragged = 0));
    frame.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1 || event.pointerType !== "mouse" || event.target === frame) return;
      this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      frame.scrollBy(-event.movementX, -event.movementY);
    });
    frame.addEventListener("click", (event) => this.dragged > 4 && event.stopPropagation(), true);
  }

  resize() {
    const { width, height } = this.svg.viewBox.baseVal;
    Object.assign(this.svg.style, { width: `${width * this.scale}px`, height: `${height * this.scale}px` });
  }

  // Keeps the point at (x, y) of the frame where it is.
  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const { frame } = this;
    const [left, top, before] = [frame.scrollLeft + x, frame.scrollTop + y, this.scale];
    this.scale = Math.min(Math.max(before * factor, 0.05), 4);
    this.resize();
    frame.scrollTo((left * this.scale) / before - x, (top * this.scale) / before - y);
  }

  fit(least = 0) {
    const whole = (this.frame.offsetWidth - 18) / this.svg.viewBox.baseVal.width;
    this.zoom(Math.min(Math.max(whole, least), 1.2) / this.scale, 0, 0);
  }

  // Unlike scrollIntoView, this leaves a notebook around the page where it is.
  bring(element, shareOfHeight) {
    const [frame, at] = [this.frame, element].map((one) => one.getBoundingClientRect());
    const aside = at.left < frame.left || at.right > frame.right ? at.left - frame.left - frame.width / 2 : 0;
    this.frame.scrollBy(aside, at.top - frame.top - shareOfHeight * frame.height);
  }

  onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.frame.getBoundingClientRect();
    const turn = Math.min(Math.max(event.deltaY, -30), 30);
    this.zoom(Math.exp(-turn / 150), event.clientX - left, event.clientY - top);
  }
}
