"""The field's terms in plain words, for a reader who meets them on the page."""

import re

# A term, the pattern that finds it, and the rest of a sentence about it.
_TERMS = (
    ("held out", r"held.out", "kept aside, and used only for this test"),
    ("validated", r"validated", "scored in the search, on rows left out of each trial"),
    ("point", r"\bpoints?\b", "one of the models that the search found, from small to large"),
    ("front", r"\bfront\b", "all the points together"),
    ("knee", r"\bknee\b", "the bend in the curve of loss against cost"),
    ("baseline", r"baseline", "a usual method, to compare with"),
    ("guessing", r"guessing", "giving every row the commonest answer"),
    ("interval", r"interval", "the range in which the true difference probably lies"),
    ("standard error", r"standard error", "how far a score would typically move on other rows"),
    ("label", r"\blabels?\b", "a yes-or-no answer; a row may have several"),
    ("feature", r"\bfeatures?\b", "a column of the data"),
    ("input", r"\binputs?\b", "a number that the model reads: a column, a category or a word"),
    ("weight", r"\bweights?\b", "a stored number; with fewer bits it is smaller and coarser"),
    (
        "unit",
        r"\bunits?\b",
        "a neuron of a small network; a ReLU unit passes on only positive sums",
    ),
    ("linear", r"\blinear\b", "scores that are weighted sums of the inputs"),
    ("rank", r"\brank \d|code of length", "how many sums the inputs are first squeezed into"),
    ("leaf", r"\bleaves\b|\bleaf\b", "an answer at the end of a tree's yes-or-no questions"),
    ("flash", r"\bflash\b", "the chip's memory for code and constants"),
    ("RAM", r"\bRAM\b", "the chip's working memory"),
    ("cycle", r"\bcycles?\b", "a tick of the chip's clock"),
    ("learner", r"\blearners?\b", "a small classifier that answers one yes-or-no question"),
    ("output code", r"output code", "the table of which answers stand for which class"),
    ("one-vs-rest", r"one-vs-rest", "a learner for each class"),
    ("one-vs-one", r"one-vs-one", "a learner for each pair of classes"),
    ("multi-class form", r"multi-class form", "the same method, given all classes at once"),
    ("row similarity", r"row similarity", "how alike two classes' answers are; lower is better"),
    ("SVM", r"\bSVM\b", "support vector machine, which seeks the widest margin between classes"),
    ("ML-kNN", r"ML-kNN", "a method that takes a row's labels from the rows most like it"),
    ("logistic regression", r"logistic regression", "the usual classifier by weighted sums"),
    ("decision tree", r"decision tree", "a chain of yes-or-no questions about the columns"),
    ("random forest", r"random forest", "a vote of many decision trees"),
    ("boosting", r"\bboost", "many small trees, each of which corrects those before it"),
    ("loss", r"(training|validated) (r\d )?loss", "what the search made small; lower is better"),
    ("Hamming loss", r"Hamming loss", "the share of yes-or-no answers that are wrong"),
    ("Brier loss", r"Brier", "the mean squared error of the probabilities"),
    ("log loss", r"log loss", "how surprised the model is by the right answers"),
    ("balanced error", r"balanced (error|accuracy)", "every class counts alike, however rare"),
    ("precision", r"(?<!average )precision", "how often a predicted answer is right"),
    ("recall", r"recall", "how often a true answer is found"),
    ("F1", r"\bF1\b", "from 0 to 1, high if answers are both found and right"),
    ("macro", r"\bmacro\b", "averaged over the classes or labels"),
    ("micro", r"\bmicro\b", "counted over all answers together"),
    ("average precision", r"average precision", "from 0 to 1, high if true answers rank first"),
    ("ROC AUC", r"roc auc", "how often a true case is ranked above a false one"),
)

MEANINGS = {term: meaning for term, _, meaning in _TERMS}


def terms_in(*texts: str) -> list[str]:
    """The terms that `texts` use.

    >>> terms_in("On 90 held-out rows", "a tree with 4 leaves")
    ['held out', 'leaf']
    """
    text = "\n".join(texts)
    return [term for term, pattern, _ in _TERMS if re.search(pattern, text, re.IGNORECASE)]
