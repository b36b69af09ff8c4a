// Puts what is unfolded on a grid. Wires keep to the gaps, so none passes behind a box.
// layout.py does the same for figures.
const [LABELS, GUTTER, BOX_HEIGHT, GAP, LINE, INDENT] = [236, 30, 36, 19, 15, 12];
const FONT = 'Helvetica, Arial, "Liberation Sans", sans-serif';
const RULERS = ["12px", "bold 13px"].map((size) =>
  Object.assign(document.createElement("canvas").getContext("2d"), { font: `${size} ${FONT}` }),
);

function widthOf(text, isTitle) {
  return RULERS[Number(isTitle)].measureText(text).width;
}

function wrapped(text, width, mostLines, isTitle) {
  const lines = [""];
  const fits = (line) => widthOf(line.trimEnd(), isTitle) <= width;
  // Breaks between parameters if it can, and otherwise at ever less natural places.
  const pieces = (part, [at, ...finer]) =>
    fits(part) || !at ? [part] : part.split(at).flatMap((piece) => pieces(piece, finer));
  for (const piece of pieces(text.slice(0, 400), [/(?<=, )/, /(?<=\s|__)/, /(?<==)/, /(?:)/u])) {
    if (lines.at(-1) && !fits(lines.at(-1) + piece)) lines.push("");
    lines[lines.length - 1] += piece;
  }
  if (lines.length > mostLines) lines[mostLines - 1] = `${lines[mostLines - 1].slice(0, -1)}…`;
  return lines.slice(0, mostLines);
}

class Layout {
  constructor(form, unfolded) {
    Object.assign(this, { form, unfolded, boxes: [], bands: [], height: 0 });
    this.boxOf = new Int32Array(form.n);
    this.addBand(outline(form), 0, 0);
    this.wires = this.findWires();
    this.route();
    this.setColumns();
  }

  addBand(band, depth, position) {
    const open = depth === 0 || (band.canUnfold && this.unfolded.has(band.id));
    const left = 8 + INDENT * Math.max(depth - 1, 0);
    const room = LABELS - left - 14;
    const titles = wrapped(band.title, room, 2, true);
    const notes = band.notes.flatMap((note) => wrapped(note, room, 4, false));
    const placed = { band, depth, position, open, left, titles, notes, top: this.height };
    const labelEnd = this.height + GAP + LINE * (titles.length + notes.length) + 6;
    this.bands.push(placed);
    const { singles, children } = open ? band.parts : { children: [] };
    const rows = this.inRows(open ? singles.map((node) => [node]) : band.stages);
    // The main chain comes before the bands within, and the rows that it is scored on after them.
    const before = depth === 0 || !children.length ? rows.length : 1;
    rows.slice(0, before).flat().forEach((row) => this.addRow(row, band));
    this.height = Math.max(this.height, labelEnd);
    children.forEach((child, i) => this.addBand(child, depth + 1, i));
    rows.slice(before).flat().forEach((row) => this.addRow(row, band));
    if (depth === 1) this.height += GAP / 2;
    placed.bottom = this.height;
  }

  // For each row of stages, as many rows of boxes as its fullest stage needs.
  inRows(groups) {
    const { form } = this;
    return [...grouped(groups, (nodes) => form.stageOf(nodes[0]).row).values()].map((alike) => {
      const rows = [];
      for (const pile of grouped(alike, (nodes) => form.stageOf(nodes[0]).column).values()) {
        pile.forEach((nodes, i) => (rows[i] ??= []).push(nodes));
      }
      return rows;
    });
  }

  addRow(groups, band) {
    const y = this.height + GAP - 4;
    const row = groups.map((nodes) => {
      const stage = this.form.stageOf(nodes[0]);
      return { nodes, band, stage, y, column: stage.column, lines: captionOf(this.form, nodes) };
    });
    for (const box of row) {
      Object.assign(box, { row, number: this.boxes.push(box) - 1 });
      for (const node of box.nodes) this.boxOf[node] = box.number;
    }
    this.height += BOX_HEIGHT + GAP;
  }

  setColumns() {
    const widths = [];
    for (const { column, lines } of this.boxes) {
      widths[column] = Math.max(widths[column] ?? 48, ...lines.map((line, i) => widthOf(line, !i) + 14));
    }
    // The data is usually alone in its column, and then stands above the labels.
    const alone = this.boxes.every((box) => box.column > 0 || !box.band.id);
    this.lefts = [alone ? Math.max(LABELS - 10 - widths[0], 100) : LABELS + 6];
    for (const [column, width] of widths.entries()) {
      this.lefts.push(this.lefts.at(-1) + Math.ceil(width ?? 0) + (this.gutters.get(column + 1) ?? GUTTER));
    }
    for (const box of this.boxes) {
      box.x = this.lefts[box.column];
      box.width = Math.ceil(widths[box.column]);
    }
    this.width = this.lefts.at(-1) - GUTTER / 3;
  }

  // One wire for all the real edges between two boxes.
  findWires() {
    const { form, boxOf, boxes } = this;
    const wires = new Map();
    this.wireOf = new Array(form.source.length);
    for (let edge = 0, wire; edge < form.source.length; edge++) {
      const from = boxes[boxOf[form.source[edge]]];
      const to = boxes[boxOf[form.target[edge]]];
      if (wire?.from !== from || wire.to !== to) {
        const key = from.number * boxes.length + to.number;
        if (!wires.has(key)) wires.set(key, { from, to, leaking: false });
        wire = wires.get(key);
      }
      if (form.leakingEdge[edge]) wire.leaking = true;
      this.wireOf[edge] = wire;
    }
    return [...wires.values()];
  }

  // A wire runs level from its source, and then up or down a trunk just before its target.
  route() {
    const isBlocked = ({ from, to }) => from.row.some((box) => from.column < box.column && box.column < to.column);
    const overhead = new Set(this.wires.filter(isBlocked).map((wire) => wire.from));
    for (const wire of this.wires) {
      const { from, to } = wire;
      const track = from.row.filter((box) => overhead.has(box) && box.column < from.column).length % 3;
      wire.back = to.column <= from.column;
      wire.level = wire.back ? from.y + BOX_HEIGHT + 5 : isBlocked(wire) ? from.y - 11 + 3.5 * track : middle(from);
      wire.entry = middle(to) + 8 * Math.sign(wire.level - middle(to));
    }
    const bent = this.wires.filter((wire) => wire.level !== wire.entry);
    this.gutters = new Map();
    for (const [column, wires] of grouped(bent, (wire) => wire.to.column)) {
      this.gutters.set(column, Math.min(Math.max(18 + 6 * addTrunks(wires), GUTTER), 4 * GUTTER));
    }
  }

  points({ from, to, level, entry, slot }) {
    const [x, y, gutter] = [from.x + from.width, middle(from), this.gutters.get(to.column)];
    if (level === entry) return [[x, y], [to.x, y]];
    const leaves = y + 11 * Math.sign(level - y);
    const first = level === y ? [[x, y]] : [[x, leaves], [x + 6, leaves], [x + 6, level]];
    const trunk = to.x - gutter + 8 + (gutter - 17) * slot;
    return [...first, [trunk, level], [trunk, entry], [to.x, entry]];
  }
}

const middle = (box) => box.y + BOX_HEIGHT / 2;

// Gives the wires into one column their slots, and returns how many stand side by side.
// Wires share a trunk only if they share an end, so no junction suggests a false edge.
function addTrunks(wires) {
  const leaving = grouped(wires, (wire) => wire.from.number);
  const arriving = grouped(wires, (wire) => wire.to.number);
  const owner = ({ from, to }) =>
    leaving.get(from.number).length >= arriving.get(to.number).length ? from.number : -1 - to.number;
  const trunks = [...grouped(wires, owner).values()].map((members) => {
    const levels = members.flatMap((wire) => [wire.level, wire.entry]);
    return { members, top: Math.min(...levels), bottom: Math.max(...levels) };
  });
  const ends = [];
  for (const trunk of trunks.sort((a, b) => a.top - b.top)) {
    const free = ends.findIndex((end) => end < trunk.top - 4);
    trunk.slot = free === NONE ? ends.length : free;
    ends[trunk.slot] = trunk.bottom;
  }
  for (const { members, slot } of trunks) for (const wire of members) wire.slot = (slot + 0.5) / ends.length;
  return ends.length;
}
