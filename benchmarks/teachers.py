"""Learning from a sentence encoder with few labels, and from a fitted LightGBM with none."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import text_peers as peers
from benchmarks.business import business_split
from benchmarks.harness import arguments, measure, publish
from benchmarks.text import SCORING, read
from paretolearn import CompactClassifier, TableClassifier
from paretolearn.compact.distillation.sentence_encoder import SentenceEncoder
from paretolearn.search.driver import Driver

ENCODER = "Xenova/all-MiniLM-L6-v2"
SEEDS = {"banking77": (0, 1, 2), "goemotions": (0,), "adult": (0, 1, 2)}
KILOBYTES = (4, 16, 32, 64)
# Whether it has all labels, the encoder, and the other texts without their labels.
SETTINGS = {
    "few labels": (False, False, False),
    "few labels, encoder": (False, True, False),
    "few labels, encoder, unlabelled": (False, True, True),
    "all labels, encoder": (True, True, False),
}
BYTES_FOR_ADULT = (256, 512, 1024, 2048)


def few_of(y: np.ndarray, seed: int) -> np.ndarray:
    """A mask of ten rows of each class or, with labels, of 2,000 rows."""
    order, kept = np.random.default_rng(seed).permutation(len(y)), np.zeros(len(y), bool)
    if y.ndim == 2:
        kept[order[:2000]] = True
    else:
        kept[order] = pd.Series(y[order]).groupby(y[order]).cumcount() < 10
    return kept


def taught(data: Path, name: str, setting: str, seed: int) -> dict:
    texts, y, new, truth = read(data, name)
    has_all, has_encoder, has_unlabelled = SETTINGS[setting]
    labelled = few_of(y, seed) | has_all
    search = CompactClassifier(
        1024 * max(KILOBYTES),
        teacher=ENCODER if has_encoder else None,
        scoring=SCORING[name],
        random_state=seed,
    )
    start = time.process_time()
    model = TableClassifier(search).fit(
        texts[labelled], y[labelled], unlabelled=texts[~labelled] if has_unlabelled else None
    )
    result = {"cpu_seconds": time.process_time() - start}
    for size in KILOBYTES:
        result[f"{size} KB"] = peers.loss(truth, model.pick(max_size=1024 * size).predict(new))
    return result


def encoder_alone(data: Path, name: str) -> dict:
    """Its loss with few labels and with all. Held-out training rows choose C and any thresholds."""
    texts, y, new, truth = read(data, name)
    encoder, driver = SentenceEncoder(ENCODER), Driver(0)

    def vectors(some) -> np.ndarray:
        return encoder.vectors_of(list(some), driver).astype(np.float32)

    def fit(some, targets, c):
        model = LogisticRegression(C=c, max_iter=500)
        model = (OneVsRestClassifier(model) if y.ndim == 2 else model).fit(vectors(some), targets)
        return peers.Fitted(lambda asked: model.decision_function(vectors(asked)), encoder.n_bytes)

    def loss(rows, values_of_c) -> float:
        return peers.loss(truth, peers.tuned(fit, values_of_c, texts[rows], y[rows])[0](new))

    vectors([*new, *texts] if y.ndim == 1 else new)
    every = [3, 10, 30, 100]
    # Two held-out texts of a class are too few to reject a penalty that is far too strong.
    of_few = every[2:] if y.ndim == 1 else every
    found = {f"few {seed}": loss(few_of(y, seed), of_few) for seed in SEEDS[name]}
    found["all"] = loss(slice(None), every) if y.ndim == 1 else np.nan
    return found | {"bytes": encoder.n_bytes}


def cases_of(name: str) -> list[dict]:
    settings = [*SETTINGS][: None if name == "banking77" else -1]
    return [{"name": name, "setting": s, "seed": seed} for seed in SEEDS[name] for s in settings]


def report_text(data: Path, name: str, cases: list[dict]) -> None:
    ours = measure(taught, cases, data, alone=True)
    peer = measure(encoder_alone, [{"name": name}], data).iloc[0]
    title = f"the encoder, {peer['bytes'] / 1e6:.0f} MB"
    ours[title] = [peer["all" if SETTINGS[c["setting"]][0] else f"few {c['seed']}"] for c in cases]
    ours = ours.groupby("setting", sort=False)
    table = ours[[*(f"{size} KB" for size in KILOBYTES), title]].mean()
    table = 1 - table if SCORING[name] else table
    table.insert(0, "seeds", ours.size())
    publish(f"teachers_{name}", table.join(ours[["cpu_seconds", "peak_gb"]].max()), digits=3)


def imitated(data: Path, seed: int) -> dict:
    from lightgbm import LGBMClassifier

    rows = business_split(data, "adult", seed)
    settings = {"learning_rate": 0.05, "num_leaves": 12, "colsample_bytree": 0.6, "cat_smooth": 30}
    teacher = LGBMClassifier(n_estimators=400, n_jobs=1, random_state=seed, verbose=-1, **settings)
    teacher.fit(rows.X, rows.y)
    search = CompactClassifier(
        max(BYTES_FOR_ADULT), teacher=FrozenEstimator(teacher), random_state=seed
    )
    model = TableClassifier(search).fit(rows.X)
    models = {f"{size:,} B": model.pick(max_size=size) for size in BYTES_FOR_ADULT}
    return {
        name: {
            "AUC": roc_auc_score(rows.y_test, each.predict_proba(rows.X_test)[:, 1]),
            "disagreement": np.mean(each.predict(rows.X_test) != teacher.predict(rows.X_test)),
            "bytes": model.teacher_.n_bytes if each is teacher else each.n_bytes_,
        }
        for name, each in (models | {"the teacher": teacher}).items()
    }


def report_adult(data: Path) -> None:
    found = measure(imitated, [{"seed": seed} for seed in SEEDS["adult"]], data).drop(
        columns="seed"
    )
    table = pd.DataFrame({name: pd.DataFrame([*found[name]]).mean() for name in found}).T
    table["bytes"] = table["bytes"].map("{:,.0f}".format)
    publish("teachers_adult", table.rename_axis("model"))


if __name__ == "__main__":
    options = arguments(__doc__, *SEEDS)
    for name in options.only:
        if name == "adult":
            report_adult(options.data)
        else:
            report_text(options.data, name, cases_of(name))
