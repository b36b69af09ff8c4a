"""A figure for a paper or a slide: all outer folds folded, or one of them in full."""

from dnest.errors import Arg, InputError
from dnest.views.graph.figure.scene import Scene, nodes_for
from dnest.views.graph.form import Form, heading
from dnest.views.graph.texts import describe_data, printable

MOST_IN_PICTURE, MOST_IN_DOT = 1_000, 20_000


def render_figure(form: Form, suffix: str, optimized: bool, fold: int | None) -> bytes:
    unfolded = None if fold is None else nodes_for(form, fold)
    most = MOST_IN_DOT if suffix == ".dot" else MOST_IN_PICTURE
    if unfolded is not None and len(unfolded) > most:
        raise InputError(
            Arg("fold", f"fold={fold}", fold),
            f" in full has {len(unfolded):,} nodes, and a {suffix} figure may have {most:,}. "
            "Leave it out to draw all folds folded, or write an .html page.",
        )
    scene = Scene(form, unfolded)
    title = f"Nested cross-validation: {heading(form.study)}"
    notes = [f"{'Optimized' if optimized else 'Explicit'} graph, {form.size}. {form.verdict}"]
    if form.outcomes:
        notes.append(f"Scores are {form.study.metrics[0].name}; ★ winner, ✕ failed.")
    notes += form.remarks + describe_data(form.dataset, form.study, 8)
    notes = list(map(printable, notes))
    if suffix == ".dot":
        from dnest.views.graph.figure.dot import as_dot

        return as_dot(scene, [title, *notes]).encode()
    from dnest.views.graph.figure.picture import as_picture

    return as_picture(scene, title, notes, suffix[1:])
