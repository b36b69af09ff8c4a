"""The steps of the candidates' pipelines, for the record."""

from typing import Any

from dnest.procedure.estimators.traits import class_name, steps
from dnest.procedure.searches.candidates import Candidates
from dnest.results.record import StepFacts

_POLYGENIC = ("dnest.Clumping", "dnest.PolygenicLasso", "dnest.GBLUP")


def distinct_pipelines(candidates: Candidates) -> list[list[StepFacts]]:
    tuned: dict[Any, set[str]] = {}
    for recipe in candidates.recipes:
        tuned.setdefault(recipe.template, set()).update(recipe.params)
    pipelines = (
        [
            _facts(step, f"{prefix}l1_ratio" in tuned.get(template, ()))
            for prefix, step in steps(template.estimator)
        ]
        for template in candidates.templates
    )
    return list({repr(pipeline): pipeline for pipeline in pipelines}.values())


def _facts(step: Any, tunes_l1_ratio: bool) -> StepFacts:
    name = class_name(step)
    if name == "dnest.TableEncoder" or name.startswith(("dnest.Relative", *_POLYGENIC)):
        l1_ratio = None if tunes_l1_ratio else getattr(step, "l1_ratio", None)
        name += "(power=2)" if getattr(step, "power", None) == 2 else ""
        name += "(task)" if name == "dnest.TableEncoder" and step.task else ""
        return StepFacts(name=name, inside=[], l1_ratio=l1_ratio)
    classes = (
        type(value).__name__ for value in step.get_params().values() if hasattr(value, "fit")
    )
    inside = [one for one in dict.fromkeys(classes) if one != "Pipeline"]
    return StepFacts(name=type(step).__name__, inside=inside, l1_ratio=None)
