"""A score's weights and allele frequencies as the files that plink2 --score takes."""

import csv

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


def _as_text(table: pd.DataFrame) -> str:
    text: str = table.to_csv(sep="\t", index=False, lineterminator="\n", quoting=csv.QUOTE_NONE)
    return text
