// Numbers and captions. scene.py words the boxes of figures in the same way.
const whole = new Intl.NumberFormat("en-US").format;
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function decimal(value, digits = 4) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  return size >= 10 ** digits ? whole(Math.round(value)) : String(Number(value.toPrecision(digits)));
}

function duration(seconds) {
  return seconds < 1 ? `${decimal(seconds * 1000, seconds < 0.1 ? 2 : 3)} ms` : `${decimal(seconds, 3)} s`;
}

// The least, greatest and sum of a column over some nodes, or null if they have no value in it.
function summary(nodes, ...columns) {
  let [least, most, sum] = [Infinity, -Infinity, 0];
  for (const column of columns) {
    for (const node of nodes) {
      const value = column[node];
      if (value === undefined || Number.isNaN(value)) continue;
      if (value < least) least = value;
      if (value > most) most = value;
      sum += value;
    }
  }
  return least <= most ? { least, most, sum } : null;
}

const between = ({ least, most }) => (least === most ? whole(most) : `${whole(least)}–${whole(most)}`);

function scoreText(form, nodes) {
  const scores = summary(nodes, form.score, form.highest);
  if (!scores) return "";
  const { least, most } = scores;
  return least === most ? decimal(most) : `${decimal(least, 3)} to ${decimal(most, 3)}`;
}

function captionOf(form, nodes) {
  const stage = form.stageOf(nodes[0]);
  const lines = [stage.title + (nodes.length > 1 ? ` ×${whole(nodes.length)}` : "")];
  const rows = summary(nodes, form.rows);
  if (stage.selects && rows.least !== NONE) lines.push(`${between(rows)} row${rows.most === 1 ? "" : "s"}`);
  const about = stage.captioned && nodes.length === 1 && form.study.texts[form.about[nodes[0]]];
  if (about) lines.push(about.length > 24 ? `${about.slice(0, 23)}…` : about);
  if (!form.score) return lines;
  const seconds = summary(nodes, form.seconds);
  const failed = summary(nodes, form.failed).sum;
  if (nodes.length === 1 && form.winner[nodes[0]]) lines[0] = `★ ${lines[0]}`;
  const outcome = [seconds && duration(seconds.sum), scoreText(form, nodes)];
  if (failed && (stage.role === "learning" || !outcome[1])) outcome.push(`✕ ${failed > 1 ? `${whole(failed)} ` : ""}failed`);
  if (outcome.some(Boolean)) lines.push(outcome.filter(Boolean).join(", "));
  return lines;
}

function runs(positions) {
  const found = [];
  for (const row of positions) {
    if (found.at(-1)?.[1] === row - 1) found.at(-1)[1] = row;
    else found.push([row, row]);
  }
  return found.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
