// The page's state, and what changes it.
const byId = (id) => document.getElementById(id);
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LEAST_LEGIBLE = 0.72;

class Explorer {
  constructor(study, bytes) {
    Object.assign(this, { study, bytes, forms: [], unfolded: new Set(), svg: byId("graph") });
    this.viewport = new Viewport(byId("viewport"), this.svg);
    this.listen();
    const { optimized, fold } = study.start;
    if (fold !== null) this.unfoldLane(this.formAt(Number(optimized)), fold);
    this.switchTo(Number(optimized));
    if (fold !== null) this.viewport.bring(this.label(this.lane.id), 0.1);
  }

  formAt(position) {
    const facts = this.study.forms[position];
    if (!facts) return this.formAt(0);
    return (this.forms[position] ??= new Form(this.study, facts, this.bytes, position && this.formAt(0)));
  }

  unfoldLane(form, lane) {
    const holds = (band) => band.nodes.some((node) => form.lane[node] === lane);
    for (this.lane = outline(form); this.lane.level === 0 && this.lane.parts.children.some(holds); ) {
      this.lane = this.lane.parts.children.find(holds);
      this.unfolded.add(this.lane.id);
    }
    for (const inner of this.lane.parts.children) this.unfolded.add(inner.id);
  }

  switchTo(position) {
    const form = (this.form = this.formAt(position));
    ["explicit", "optimized"].forEach((id, i) => byId(id).setAttribute("aria-pressed", i === position));
    const edited = position && form === this.forms[0] ? " This graph was edited by hand, so it runs as it stands." : "";
    byId("heading").textContent = this.study.heading;
    // A fault in either form stops the run, so it is told in both.
    const faulty = form.nLeaks ? form : this.study.forms.find((other) => other.nLeaks);
    const elsewhere = faulty && faulty !== form ? " See the other form of the graph." : "";
    byId("verdict").textContent = `${faulty ? "✕" : "✓"} ${(faulty ?? form).verdict}${elsewhere}${edited}`;
    byId("verdict").className = faulty ? "failed" : "";
    this.selection = null;
    this.found = this.matches();
    this.redraw();
    this.viewport.fit(LEAST_LEGIBLE);
    this.scrollTo(form.leaks[0]?.[1].at(-1));
  }

  redraw() {
    this.layout = new Layout(this.form, this.unfolded);
    draw(this.svg, this.layout, this);
    this.viewport.resize();
    byId("legend").replaceChildren(...legend(this.form, this.layout).filter(Boolean));
    this.relight();
  }

  relight() {
    const { form, selection, found } = this;
    light(this.svg, this.layout, selection, found ?? []);
    const parts = selection ? details(form, selection, this) : found ? searchResults(form, found, this) : introduction(form, this);
    byId("panel").replaceChildren(html("div", {}, ...parts));
    byId("panel").scrollTop = 0;
  }

  label(id) {
    return [...this.svg.querySelectorAll(".label")].find((label) => label.dataset.band === id);
  }

  toggle(band) {
    if (!this.unfolded.delete(band.id)) this.unfolded.add(band.id);
    this.redraw();
    this.label(band.id).focus({ preventScroll: true });
  }

  select(nodes, name) {
    this.selection = nodes && { nodes, name, ancestors: this.form.ancestors(nodes) };
    this.relight();
  }

  // Unfolds only as far as it takes for each of the nodes to have a box of its own.
  expose(nodes) {
    for (const node of nodes) reveal(this.form, node, this.unfolded);
    this.redraw();
  }

  scrollTo(node) {
    const element = this.layout.boxes[this.layout.boxOf[node]]?.element;
    if (element) this.viewport.bring(element, 0.5);
    return element;
  }

  goTo(node) {
    this.expose([node]);
    this.select([node], this.form.name(node));
    this.scrollTo(node).focus({ preventScroll: true });
  }

  showLeak(path) {
    this.expose(path);
    this.scrollTo(path.at(-1));
  }

  matches() {
    return byId("search").value.trim() ? this.form.search(byId("search").value) : null;
  }

  search() {
    this.found = this.matches();
    this.select(null);
  }

  // Moves the focus to the nearest box in a direction.
  step([right, down]) {
    const from = this.layout.boxes.find((box) => box.element === document.activeElement);
    if (!from) return false;
    const along = (box) => (box.x - from.x) * right + (box.y - from.y) * down;
    const aside = (box) => Math.abs((box.x - from.x) * down + (box.y - from.y) * right);
    const ahead = this.layout.boxes.filter((box) => along(box) > 0);
    ahead.sort((a, b) => along(a) + 20 * aside(a) - along(b) - 20 * aside(b))[0]?.element.focus();
    return true;
  }

  listen() {
    const { viewport } = this;
    const clicks = {
      explicit: () => this.switchTo(0),
      optimized: () => this.switchTo(1),
      "zoom-in": () => viewport.zoom(1.25),
      "zoom-out": () => viewport.zoom(0.8),
      "zoom-fit": () => viewport.fit(),
      "fold-all": () => (this.unfolded.clear(), this.redraw()),
      graph: (event) => event.target.closest(".box, .label") || this.select(null),
    };
    for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", act);
    byId("search").addEventListener("input", () => this.search());
    const keys = { "+": clicks["zoom-in"], "=": clicks["zoom-in"], "-": clicks["zoom-out"], 0: clicks["zoom-fit"], "/": () => byId("search").focus() };
    document.addEventListener("keydown", (event) => {
      const typing = event.target === byId("search");
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Escape") (byId("search").value = ""), this.search();
      else if (typing) return event.key === "Enter" && this.found?.length && this.goTo(this.found[0]);
      else if (event.key in keys) keys[event.key]();
      else if (!(event.key in ARROWS && this.step(ARROWS[event.key]))) return;
      event.preventDefault();
    });
  }
}

Promise.all([inflated("facts"), inflated("columns")]).then(([facts, bytes]) => {
  new Explorer(JSON.parse(new TextDecoder().decode(facts)), bytes);
  document.body.dataset.ready = "true";
});
