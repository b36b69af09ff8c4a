"""A score's weights and allele frequencies as the files that plink2 --score takes."""

import csv
from pathlib import Path
from shlex import quote

import pandas as pd

from dnest.errors import InputError, some


def for_plink(coefficients: pd.DataFrame) -> tuple[str, str]:
    """The text for --score, and that for --read-freq, by which plink2 fills missing calls."""
    markers = coefficients[
        coefficients["effect_allele"].notna() & (coefficients["coefficient"] != 0)
    ]
    if "class" in markers or len(derived := markers[markers["feature"] != markers["column"]]):
        why = (
            "several classes" if "class" in markers else f"the terms {some(derived['feature'], 3)}"
        )
        raise InputError(
            f"plink2 --score takes one weight for each marker, and this model has {why}. End the "
            "name of -o in .csv for its coefficients."
        )
    weights = markers[["feature", "effect_allele", "coefficient", "other_allele"]]
    frequencies = {
        "#ID": markers["feature"],
        "REF": markers["other_allele"],
        "ALT": markers["effect_allele"],
        "ALT_FREQS": markers["if_missing"].astype(float) / 2,
    }
    return _as_text(weights), _as_text(pd.DataFrame(frequencies).dropna())


def how_to_score(coefficients: pd.DataFrame, weights: Path, frequencies: Path) -> str:
    ids = coefficients["feature"][coefficients["effect_allele"].notna()]
    command = f"plink2 --bfile COHORT --score {quote(str(weights))} header cols=+scoresums"
    command += f" --read-freq {quote(str(frequencies))}"
    if ids.str.fullmatch(r"\w+:\d+").any():
        command += " --set-missing-var-ids @:#"
    caution = ""
    if len(repeated := ids[ids.duplicated()].unique()):
        caution = (
            f"plink2 will refuse them, since several markers share an id ({some(repeated, 3)}). "
            "Use dnest predict, or run again after plink2 --set-all-var-ids '@:#:$r:$a'. "
        )
    return f"{caution}To score a cohort:\n{command}"


def _as_text(table: pd.DataFrame) -> str:
    text: str = table.to_csv(sep="\t", index=False, lineterminator="\n", quoting=csv.QUOTE_NONE)
    return text
