// Reads what page.py encoded. A node is a position in the columns of its form.
const NONE = -1;

async function inflated(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function readColumn(bytes, [start, n, isFloat]) {
  const words = new Int32Array(n);
  for (let i = 0, at = start, sum = 0; i < n; i++, at++) {
    const word = bytes[at] | (bytes[at + n] << 8) | (bytes[at + 2 * n] << 16) | (bytes[at + 3 * n] << 24);
    words[i] = isFloat ? word : (sum += word);
  }
  return isFloat ? new Float32Array(words.buffer) : words;
}

class Form {
  constructor(study, facts, bytes, explicit) {
    Object.assign(this, facts, { study, bytes });
    for (const [name, place] of Object.entries(facts.columns)) this[name] = readColumn(bytes, place);
    this.n = this.stage.length;
    this.twin?.forEach((twin, node) => {
      if (twin === NONE) return;
      this.seconds[node] = explicit.seconds[twin];
      this.score[node] = explicit.score[twin];
    });
  }

  stageOf(node) {
    return this.stages[this.stage[node]];
  }

  name(node) {
    const family = this.families.findLast((family) => family.start <= node);
    family.read ??= family.indices.map((place) => readColumn(this.bytes, place));
    return `${family.name} ${family.read.map((index) => index[node - family.start])}`.trim();
  }

  // The edges grouped by the node at one of their ends, and the nodes at the other.
  neighbours(near, far) {
    const starts = new Int32Array(this.n + 1);
    for (const node of near) starts[node + 1]++;
    for (let node = 0; node < this.n; node++) starts[node + 1] += starts[node];
    const next = starts.slice();
    const others = new Int32Array(near.length);
    near.forEach((node, edge) => (others[next[node]++] = far[edge]));
    return (node) => others.subarray(starts[node], starts[node + 1]);
  }

  inputs(node) {
    return (this.before ??= this.neighbours(this.target, this.source))(node);
  }

  outputs(node) {
    return (this.after ??= this.neighbours(this.source, this.target))(node);
  }

  // A flag for each node that any of `nodes` depends on, however indirectly.
  ancestors(nodes) {
    const found = new Uint8Array(this.n);
    for (const open = Array.from(nodes); open.length; ) {
      for (const input of this.inputs(open.pop())) {
        if (!found[input]) open.push(input);
        found[input] = 1;
      }
    }
    return found;
  }

  // The positions of the rows that reach the node, or null if the page does not list them.
  positions(node) {
    if (this.rowSet[node] === NONE) return null;
    const start = this.rowSets + this.rowSet[node] * Math.ceil(this.study.rows / 8);
    const all = Array.from({ length: this.study.rows }, (_, row) => row);
    return all.filter((row) => (this.bytes[start + (row >> 3)] >> (row & 7)) & 1);
  }

  search(query) {
    const plain = (text) => text.toLowerCase().replaceAll("_", " ").replaceAll(", ", ",");
    const wanted = plain(query.trim());
    const { texts, members } = this.study;
    const inText = texts.map((text) => plain(text).includes(wanted));
    for (const [sweep, served] of Object.entries(members)) inText[sweep] ||= served.some((t) => inText[t]);
    const inTitle = this.stages.map((stage) => plain(stage.title).includes(wanted));
    const marks = { winner: this.winner, failed: this.failed, leak: this.leaking };
    const marked = Object.hasOwn(marks, wanted) ? marks[wanted] : undefined;
    this.names ??= Array.from(this.stage, (_, node) => plain(this.name(node)));
    const exact = [];
    const others = [];
    this.names.forEach((name, node) => {
      const inWords = inText[this.about[node]] || inText[this.error?.[node]] || inTitle[this.stage[node]];
      if (name === wanted) exact.push(node);
      else if (marked ? marked[node] : inWords || name.includes(wanted)) others.push(node);
    });
    return exact.concat(others);
  }
}
