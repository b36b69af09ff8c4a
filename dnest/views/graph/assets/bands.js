// The outline of the graph: outer folds, inner folds, candidates. A band is split when unfolded.
const [MOST_LANES, MOST_BANDS, MOST_SINGLES] = [50, 30, 30];

function grouped(nodes, keyOf) {
  const groups = new Map();
  for (const node of nodes) {
    const key = keyOf(node);
    const group = groups.get(key);
    if (group) group.push(node);
    else groups.set(key, [node]);
  }
  return new Map([...groups].sort((a, b) => a[0] - b[0]));
}

class Band {
  // Its nodes are split next by form.levels[level], and past those one by one.
  constructor(form, nodes, level, id, title, notes = []) {
    Object.assign(this, { form, nodes, level, id, title, notes });
  }

  get stages() {
    return (this.byStage ??= [...grouped(this.nodes, (node) => this.form.stage[node]).values()]);
  }

  get canUnfold() {
    return this.stages.length < this.nodes.length;
  }

  // Once unfolded: the nodes that it draws itself, and the bands within it.
  get parts() {
    if (this.split) return this.split;
    const { form, level } = this;
    const column = form[form.levels[level]?.[0]];
    const groups = grouped(this.nodes, column ? (node) => column[node] : () => NONE);
    const own = grouped(groups.get(NONE) ?? [], (node) => form.stage[node]);
    groups.delete(NONE);
    const finalLane = form.study.heldOut.length;
    const last = level === 0 && groups.has(finalLane) ? [[finalLane, groups.get(finalLane)]] : [];
    const children = this.divided([...groups].slice(0, groups.size - last.length));
    children.push(...this.divided(last));
    const singles = [];
    for (const [stage, nodes] of own) {
      if (nodes.length <= MOST_SINGLES) singles.push(...nodes);
      else children.push(...this.piles(stage, nodes));
    }
    return (this.split = { singles, children });
  }

  // A band for each group, or for each range of them where they are many.
  divided(groups) {
    const { form, level } = this;
    if (groups.length <= (level ? MOST_BANDS : MOST_LANES)) return groups.map(([key, nodes]) => this.child(key, nodes));
    return chunks(groups).map((some) => {
      const range = `${some[0][0]}–${some.at(-1)[0]}`;
      const nodes = some.flatMap(([, nodes]) => nodes);
      const won = level > 1 && form.winner && nodes.some((node) => form.winner[node]);
      const title = `${form.levels[level][1]}s ${range}`;
      return new Band(form, nodes, level, `${this.id}/${range}`, title, won ? ["★ has the winner"] : []);
    });
  }

  piles(stage, nodes) {
    return chunks(nodes).map((some) => {
      const title = this.form.stages[stage].title;
      const range = `from ${this.form.name(some[0])}`;
      return new Band(this.form, some, this.form.levels.length, `${this.id}/${stage} ${range}`, title, [range]);
    });
  }

  child(key, nodes) {
    const { form, level } = this;
    const { texts, lanes, members } = form.study;
    const band = (title, notes) => new Band(form, nodes, level + 1, `${this.id}/${key}`, title, notes);
    const [column, noun] = form.levels[level];
    const about = form.about[nodes[0]];
    if (column === "item") return band(members[about] ? "sweep" : `${noun} ${key}`, [texts[about]]);
    if (column !== "lane") return band(`${noun} ${key}`);
    const chosen = form.chosen && summary(nodes, form.chosen).most;
    const tasks = form.tasks.length ? `, ${counted(new Set(nodes.map((n) => form.task[n])).size, "task")}` : "";
    return band(lanes[key], [counted(nodes.length, "node") + tasks, ...(chosen ? [`★ ${texts[chosen]}`] : [])]);
  }
}

function chunks(things) {
  let size = 10;
  while (things.length > size * MOST_BANDS) size *= 10;
  return Array.from({ length: Math.ceil(things.length / size) }, (_, i) => things.slice(i * size, (i + 1) * size));
}

function outline(form) {
  return (form.root ??= new Band(form, Array.from(form.stage.keys()), 0, "", "all folds"));
}

// Unfolds whatever hides the node.
function reveal(form, node, unfolded) {
  const hides = (band) => band.stages.some((nodes) => nodes.length > 1 && nodes.includes(node));
  for (let band = outline(form); band && (!band.id || unfolded.has(band.id) || hides(band)); ) {
    unfolded.add(band.id);
    band = band.parts.children.find((child) => child.nodes.includes(node));
  }
}
