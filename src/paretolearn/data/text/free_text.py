"""Tell free text from categories, names and codes, in any script."""

import re
from collections.abc import Sequence

# Scripts that put no spaces between words, and about how many characters make a word in each.
_UNSPACED = {
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f": 2,  # Chinese characters
    "\u3040-\u30ff\uff66-\uff9f": 3,  # kana
    "\u0e00-\u109f\u1780-\u17ff": 5,  # Thai, Lao, Tibetan, Burmese and Khmer
    "\u2600-\u27bf\U0001f300-\U0001faff": 1,  # emoji
}
_SPACED_WORD = re.compile(rf"[^\W\d_{''.join(_UNSPACED)}]\S*")
_SAMPLE_VALUES, _SAMPLE_CHARACTERS = 500, 500
_FEW_VALUES = 10
_WORDING_OF_CATEGORIES = 50  # words past each value's first, in all


def is_free_text(values: Sequence[str], n_rows: int) -> bool:
    """Whether the distinct `values` of `n_rows` filled cells are best read as words.

    >>> is_free_text(["wifi down", "cannot log in", "我的卡还没有到"], 3)
    True
    >>> is_free_text(["Ada Byron", "Alan Turing"], 2), is_free_text(["INV 2024 001"], 1)
    (False, False)
    """
    sample = [value[:_SAMPLE_CHARACTERS] for value in values[:: len(values) // _SAMPLE_VALUES + 1]]
    if not sample or (n_words := _n_words("\n".join(sample)) / len(sample)) <= 1.5:
        return False
    if sum(map(_is_name, sample)) > 0.8 * len(sample):
        return False
    if len(values) < _FEW_VALUES:
        return len(values) == n_rows and n_words > 2.5
    return len(values) > 0.9 * n_rows or (n_words - 1) * len(values) >= _WORDING_OF_CATEGORIES


def _n_words(text: str) -> float:
    n_words: float = len(_SPACED_WORD.findall(text))
    if not text.isascii():
        n_words += sum(len(re.findall(f"[{script}]", text)) / n for script, n in _UNSPACED.items())
    return n_words


def _is_name(value: str) -> bool:
    return value.count(" ") < 2 and (value.istitle() or value.isupper()) and _n_words(value) < 3
