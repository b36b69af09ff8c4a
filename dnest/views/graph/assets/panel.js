// What the side panel says: how to read the page, a selection's details, or what a search found.
const MOST_LISTED = 40;

const paragraph = (text, kind = "") => text && html("p", { class: kind }, text);
const section = (title, ...parts) => (parts.some(Boolean) ? [html("h3", {}, title), ...parts] : []);

function list(things, itemOf, most = MOST_LISTED) {
  if (!things.length) return null;
  const items = Array.from(things.slice(0, most), (thing) => html("li", {}, ...[itemOf(thing)].flat()));
  const rest = things.length > most && html("li", { class: "quiet" }, `and ${whole(things.length - most)} more`);
  return html("ul", {}, ...items, rest);
}

const linkTo = (form, node, actions) =>
  html("button", { class: "link", onclick: () => actions.goTo(node) }, form.name(node));

function introduction(form, actions) {
  const leakItem = ([message, path]) => [
    message,
    path.length > 0 && html("p", {}, html("button", { class: "link", onclick: () => actions.showLeak(path) }, "Unfold this path")),
  ];
  const faults = form.nLeaks > form.leaks.length ? `The first of ${whole(form.nLeaks)} faults` : "What the audit found";
  return [
    ...section(faults, list(form.leaks, leakItem)),
    html(form.leaks.length ? "h3" : "h2", {}, "How to read this"),
    paragraph(`The graph has ${form.size}.`, "quiet"),
    paragraph("Work flows from left to right. Each arrow is a real dependency, and a node sees only what its arrows bring it."),
    paragraph("Each lane is an outer fold. Its held-out rows should run past all the tuning and meet the model only in evaluate."),
    paragraph(form.tasks.length > 0 && "This is the work as it runs. Shared steps are fitted once, a sweep fits many candidates at once, and many nodes run as one task."),
    ...form.remarks.map((remark) => paragraph(remark, "note")),
    paragraph(form.score && `Scores are ${form.study.metric}. Those of score and select chose the winners; only those of evaluate and pool measure performance.`),
    ...section(
      "Try",
      list(
        [
          "Click refit in any lane, to see which rows can reach it.",
          "Click ▸ beside a lane to unfold it, and then an inner fold.",
          `Search for a node (fit 0,1) or a parameter${form.score ? ", or for winner or failed" : ""}.`,
          "Drag to pan; hold Ctrl and scroll to zoom.",
        ],
        String,
      ),
    ),
    ...section("Keys", paragraph("Tab and the arrows move, Enter opens, + and − zoom, 0 fits, / searches, Esc clears.")),
  ];
}

function searchResults(form, found, actions) {
  const item = (node) => [linkTo(form, node, actions), ` ${form.study.texts[form.about[node]].slice(0, 120)}`];
  return [html("h2", {}, `${counted(found.length, "node")} found`), list(found, item)];
}

function bar(text, share, colour) {
  const level = html("div", { style: `width:${share && Math.max(100 * share, 1)}%` });
  return html("div", {}, paragraph(text), html("div", { class: "bar", style: `color:${colour}` }, level));
}

function rowsReaching(form, { nodes, ancestors }) {
  const { study } = form;
  const of = (column) => summary(nodes, column);
  const rows = of(form.rows);
  if (rows.least === NONE) return [paragraph("Unknown: the audit stopped before it got here.", "failed")];
  const lanes = of(form.lane);
  const sizes = lanes.least === NONE ? null : summary([...new Set(nodes.map((node) => form.lane[node]))], study.heldOut);
  const [held, validating, validation, steering] = [form.heldOut, form.validating, form.validationSize, form.steering].map(of);
  const share = (part, all, noun, role) =>
    bar(`${between(part)} of the ${between(all)} ${noun}`, part.most / all.most, study.roles[role].line);
  const positions = nodes.length === 1 && form.positions(nodes[0]);
  return [
    sizes && heldOutVerdict(form, nodes, ancestors, held, of(form.barred)),
    lanes.least === study.heldOut.length && paragraph("The final model holds no rows out, and has no part in the estimate.", "note"),
    share(rows, { least: study.rows, most: study.rows }, "rows of the data", "training"),
    validation.most > 0 && share(validating, validation, "inner validation rows", "validation"),
    sizes && share(held, sizes, "held-out rows of its fold", "held_out"),
    paragraph(steering.most > 0 && !held.most && `The search was steered by earlier inner scores, which rest on ${between(steering)} rows, inner validation rows among them. That is tuning, and is allowed.`, "note"),
    positions && html("details", {}, html("summary", {}, "List the rows that reach it"), paragraph(`Positions, from 0: ${runs(positions)}`)),
  ];
}

function heldOutVerdict(form, nodes, ancestors, held, barred) {
  const { study } = form;
  if (!held.most && !barred.most) {
    const lanes = new Set(nodes.map((node) => form.lane[node]));
    const isHeldOut = (node) => form.stageOf(node).role === "held_out" && lanes.has(form.lane[node]);
    const apart = lanes.size === 1 && !ancestors.some((lit, node) => lit && isHeldOut(node));
    const nor = study.barred ? `, nor any row ${study.barred}` : "";
    return paragraph(`✓ No held-out row can reach it${nor}.${apart ? " The fold's test node is not among its ancestors." : ""}`, "clean");
  }
  const reaching = held.most ? "Held-out rows reach it" : `${between(barred)} rows ${study.barred} reach it`;
  if (nodes.some((node) => form.leaking[node])) return paragraph(`✕ ${reaching}, on a path that the audit refuses.`, "failed");
  return paragraph(form.nLeaks ? `${reaching}.` : `${reaching}. No fit or choice of this fold depends on it.`, "note");
}

function outcome(form, nodes) {
  if (!form.score) return [];
  const { texts, metric } = form.study;
  const [seconds, failed, score] = [summary(nodes, form.seconds), summary(nodes, form.failed).sum, scoreText(form, nodes)];
  const one = nodes.length === 1;
  return [
    paragraph(one && form.winner[nodes[0]] > 0 && (form.study.members[form.about[nodes[0]]] ? "★ The winner is among its candidates." : "★ This candidate won.")),
    paragraph(one && form.chosen[nodes[0]] > 0 && `★ Winner: ${texts[form.chosen[nodes[0]]]}`),
    paragraph(score && `${metric}: ${score}`),
    paragraph(seconds && `Time: ${duration(seconds.sum)}${one ? "" : " in all"}`),
    paragraph(failed > 0 && `✕ ${counted(failed, "fit")} failed. ${texts[summary(nodes, form.error).most]}`, "failed"),
  ];
}

function details(form, selection, actions) {
  const { nodes, name, ancestors } = selection;
  const { texts, members } = form.study;
  const [first, stage] = [nodes[0], form.stageOf(nodes[0])];
  const abouts = [...new Set(nodes.map((node) => form.about[node]))].filter(Boolean);
  const held = abouts.length === 1 ? [paragraph(texts[abouts[0]]), list(members[abouts[0]] ?? [], (t) => texts[t], 8)] : [list(abouts, (t) => texts[t], 8)];
  const tally = new Map();
  ancestors.forEach((lit, node) => lit && tally.set(form.stageOf(node).title, (tally.get(form.stageOf(node).title) ?? 0) + 1));
  const links = (some) => list(some, (node) => linkTo(form, node, actions), 6);
  const task = nodes.length === 1 && form.tasks[form.task[first]];
  return [
    html("h2", {}, name, nodes.length === 1 && stage.kind.match(/step|transform/) && `: ${stage.title}`),
    paragraph(`${nodes.length > 1 ? `${whole(nodes.length)} nodes` : "A node"} of kind ${stage.kind}. ${stage.meaning}`, "quiet"),
    ...section(stage.kind === "data" ? "Contents" : "Parameters", ...held),
    ...section("In this run", ...outcome(form, nodes)),
    ...section(`Rows that can reach ${nodes.length > 1 ? "each" : "it"}`, ...rowsReaching(form, selection)),
    ...section("Ancestors, lit in the graph", paragraph([...tally].map(([title, n]) => `${title}\u00a0×${whole(n)}`).join(", "))),
    ...(nodes.length > 1
      ? section("Nodes", links(nodes))
      : [...section("Takes", links(form.inputs(first))), ...section("Feeds", links(form.outputs(first)))]),
    ...section("Runs in the task", paragraph(task && `${task}, of ${counted(form.task.filter((t) => t === form.task[first]).length, "node")}`)),
  ];
}

function legend(form, layout) {
  const key = (attributes, text) => html("span", {}, html("i", attributes), text);
  return [
    ...Object.values(form.study.roles).map((role) => key({ style: `background:${role.fill};color:${role.line}` }, role.legend)),
    html("span", {}, "×12: so many nodes, folded"),
    layout.wires.some((wire) => wire.back) && key({ class: "back" }, "to a later round or step"),
    form.nLeaks > 0 && key({ class: "path" }, "path that the audit refuses"),
    form.score && html("span", {}, `★ winner, ✕ failed; scores are ${form.study.metric}`),
  ];
}
