// A layout as SVG. Text is only ever added as text nodes.
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS(document.getElementById("graph").namespaceURI, tag), attributes, children);

function pressable(press) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    press(event);
  };
  return { role: "button", tabindex: 0, onclick: press, onkeydown };
}

function rounded(points) {
  const towards = ([x, y], [toX, toY]) => {
    const share = Math.min(5 / (Math.hypot(toX - x, toY - y) || 1), 0.5);
    return [x + (toX - x) * share, y + (toY - y) * share];
  };
  const corners = points.slice(1, -1).map((at, i) => `L${towards(at, points[i])}Q${at} ${towards(at, points[i + 2])}`);
  return `M${points[0]}${corners.join("")}L${points.at(-1)}`;
}

function drawBand(placed, width, actions) {
  const { band, depth, open, top, bottom, left, titles, notes } = placed;
  const lines = [...titles, ...notes];
  const y = (line) => top + GAP + 10 + LINE * line;
  const unfolds = depth > 0 && band.canUnfold;
  const behaviour = unfolds ? { ...pressable(() => actions.toggle(band)), "aria-expanded": open } : {};
  const label = shape(
    "g",
    { class: "label", "data-band": band.id, ...behaviour, ...(unfolds && { "aria-label": band.title }) },
    shape("title", {}, [band.title, ...band.notes].join("\n")),
    shape("rect", { x: left - 4, y: top + 8, width: LABELS - left, height: LINE * lines.length + 11, rx: 4 }),
    unfolds && shape("text", { class: "title", x: left, y: y(0) }, open ? "▾" : "▸"),
    ...lines.map((line, i) => shape("text", { class: i < titles.length ? "title" : "", x: left + 14, y: y(i) }, line)),
  );
  return shape(
    "g",
    { class: `band ${depth === 1 ? "lane" : ""} ${placed.position % 2 ? "odd" : ""}` },
    depth === 1 && shape("rect", { class: "stripe", x: 0, y: top, width, height: bottom - top }),
    depth > 0 && shape("line", { x1: depth > 1 ? left : 0, x2: band.level === band.form.levels.length ? LABELS : width, y1: top, y2: top }),
    label,
  );
}

function drawBox(form, box, actions) {
  const { nodes, lines, x, y, width } = box;
  const { fill, line } = form.study.roles[box.stage.role];
  const name = nodes.length > 1 ? `${box.stage.title} in ${box.band.title}` : form.name(nodes[0]);
  const frame = (kind, shift, grow = 0) =>
    shape("rect", { class: kind, x: x + shift - grow, y: y + shift - grow, width: width + 2 * grow, height: BOX_HEIGHT + 2 * grow, rx: 5 + grow });
  const top = y + (lines.length > 1 ? 15 : 22.5);
  const attributes = {
    class: `box ${nodes.some((node) => form.leaking[node]) ? "leaking" : ""}`,
    style: `--fill:${fill};--line:${line}`,
    "data-name": name,
    "data-count": nodes.length,
    "aria-label": `${name}: ${lines.join(", ")}`,
    ondblclick: () => nodes.length > 1 && actions.toggle(box.band),
    ...pressable(() => actions.select(nodes, name)),
  };
  return shape(
    "g",
    attributes,
    shape("title", {}, name),
    nodes.length > 1 && frame("pile", 2.5),
    frame("face", 0),
    frame("ring", 0, 3.5),
    ...lines.map((text, i) => shape("text", { class: i ? (text.includes("✕") ? "failure" : "") : "title", x: x + width / 2, y: top + 14 * i, "text-anchor": "middle" }, text)),
  );
}

function drawWire(wire, points, colours) {
  const { from, to, leaking, back } = wire;
  const colour = leaking ? "leak" : from.stage.role in colours ? from.stage.role : "plain";
  return shape("path", {
    class: `wire ${leaking ? "leaking" : ""} ${back ? "back" : ""}`,
    d: rounded(points),
    style: `stroke:${colours[colour]}`,
    "marker-end": `url(#arrow-${colour})`,
    "data-from": from.element.dataset.name,
    "data-to": to.element.dataset.name,
  });
}

function draw(svg, layout, actions) {
  const { form, boxes, bands, wires, width, height } = layout;
  const { held_out, validation } = form.study.roles;
  const colours = { plain: "#7a838e", leak: "#c43e00", held_out: held_out.line, validation: validation.line };
  const arrows = Object.entries(colours).map(([name, fill]) => {
    const size = { markerWidth: 7, markerHeight: 8, refX: 6.5, refY: 4, markerUnits: "userSpaceOnUse" };
    return shape("marker", { id: `arrow-${name}`, ...size }, shape("path", { d: "M0,0.5L7,4L0,7.5z", fill }));
  });
  for (const box of boxes) box.element = drawBox(form, box, actions);
  for (const wire of wires) wire.element = drawWire(wire, layout.points(wire), colours);
  const [stripes, front] = [shape("g", {}), shape("g", {})];
  for (const placed of bands) {
    const drawn = drawBand(placed, width, actions);
    // Each label comes just before its boxes, which is the order that the Tab key follows.
    front.append(drawn.lastChild, ...boxes.filter((box) => box.band === placed.band).map((box) => box.element));
    stripes.append(drawn);
  }
  // Wires are dimmed as a layer, or those that share a trunk would add up and look lit.
  layout.layers = ["unlit", "lit", "refused"].map((id) => shape("g", { id }));
  svg.setAttribute("viewBox", `0 0 ${width} ${height + GAP}`);
  svg.replaceChildren(shape("defs", {}, ...arrows), stripes, ...layout.layers, front);
}

// Lights the selection with all that it depends on, and rings what a search found.
function light(svg, layout, selection, found) {
  const { form, boxes, wires, boxOf, wireOf } = layout;
  const mark = (name, things, marked) => things.forEach((thing) => thing.element.classList.toggle(name, marked.has(thing)));
  const boxesOf = (nodes) => new Set(nodes.map((node) => boxes[boxOf[node]]));
  const [litBoxes, litWires] = [boxesOf(selection?.nodes ?? []), new Set()];
  mark("selected", boxes, litBoxes);
  if (selection) {
    const reached = selection.ancestors.slice();
    for (const node of selection.nodes) reached[node] = 1;
    form.target.forEach((target, edge) => reached[target] && litWires.add(wireOf[edge]));
    for (const wire of litWires) litBoxes.add(wire.from);
  }
  mark("lit", boxes, litBoxes);
  for (const wire of wires) layout.layers[wire.leaking ? 2 : Number(litWires.has(wire))].append(wire.element);
  mark("found", boxes, boxesOf(found));
  svg.classList.toggle("lighting", Boolean(selection));
}
