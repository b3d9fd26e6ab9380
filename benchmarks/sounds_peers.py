"""MLPerf Tiny's DS-CNN, and logistic regression, both on MFCCs."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.fft import dct
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from paretolearn.compact.convolutions.augmentation import Changes, Spectrograms
from paretolearn.program.ops.log_mel import LogMel

Predictor = Callable[[np.ndarray], np.ndarray]
"""From (windows x 1 x samples) to classes."""

N_STEPS, BATCH_SIZE = 10_000, 64
N_MFCCS, N_FILTERS = 10, 64
# 49 frames in a second. The peers get our handling of gain, by the loudest band of the whole clip.
FRONT = LogMel.of(256, 160, 40, 8000, lookahead=48, depth=72)


def mfccs(logs: np.ndarray) -> np.ndarray:
    return dct(FRONT.levelled(logs).astype(np.float32), norm="ortho")[:, :, :N_MFCCS]


def logs_of(windows: np.ndarray) -> np.ndarray:
    return FRONT.logs(np.rint(windows).astype(np.int32))


def logistic(windows: np.ndarray, y: np.ndarray, summary: str) -> Predictor:
    """On all frames' MFCCs, or on their means and deviations in each third of the word."""

    def features(some: np.ndarray) -> np.ndarray:
        found = mfccs(logs := logs_of(some))
        if summary == "frames":
            return found.reshape(len(some), -1)
        return np.array([*map(_in_thirds, found, logs.max(axis=2).astype(int))])

    regression = GridSearchCV(LogisticRegression(max_iter=200), {"C": np.logspace(-3, 0, 4)}, cv=3)
    model = make_pipeline(StandardScaler(), regression).fit(features(windows), y)
    return lambda some: model.predict(features(some))


def _in_thirds(frames: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """The word is what lies within 30 dB, or 40 steps, of the clip's peak."""
    loud = np.flatnonzero(peaks >= peaks.max() - 40)
    word = frames[np.linspace(loud[0], loud[-1], 30).round().astype(int)].reshape(3, 10, -1)
    return np.append(word.mean(axis=1), word.std(axis=1))


def ds_cnn(windows: np.ndarray, y: np.ndarray, seed: int, checkpoint: Path) -> Predictor:
    """In floats, with our augmentation. It goes on from `checkpoint`, if that exists."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    classes, targets = np.unique(y, return_inverse=True)
    spectrograms = Spectrograms(logs_of(windows), FRONT, Changes())
    plain = mfccs(spectrograms.logs)
    centres, spread = plain.mean(axis=(0, 1)), plain.std(axis=(0, 1))

    def inputs(logs: np.ndarray):
        x = torch.from_numpy((mfccs(logs) - centres) / spread)[:, None]
        return x.contiguous(memory_format=torch.channels_last)

    network = _ds_cnn(len(classes)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, N_STEPS, pct_start=0.1)
    stateful = network, optimiser, schedule
    for part, state in zip(stateful, torch.load(checkpoint) if checkpoint.exists() else ()):  # noqa: B905
        part.load_state_dict(state)
    for step in range(schedule.last_epoch, N_STEPS):
        rng = np.random.default_rng([seed, step])
        rows = rng.choice(len(y), BATCH_SIZE, replace=False)
        with torch.autocast("cpu", torch.bfloat16):
            scores = network(inputs(spectrograms.changed(rows, rng)))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores.float(), torch.tensor(targets[rows])).backward()
        optimiser.step()
        schedule.step()
        if (step + 1) % 500 == 0:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save([part.state_dict() for part in stateful], checkpoint)
    network.eval().requires_grad_(False)
    return lambda some: classes[network(inputs(logs_of(some))).argmax(1).numpy()]


def _ds_cnn(n_classes: int):
    from torch import nn

    def block(n_inputs: int, size, **more):
        filters = nn.Conv2d(n_inputs, N_FILTERS, size, bias=False, **more)
        return filters, nn.BatchNorm2d(N_FILTERS), nn.ReLU(inplace=True)

    layers = [*block(1, (10, 4), stride=2, padding=(5, 1))]
    for _ in range(4):
        layers += [*block(N_FILTERS, 3, padding=1, groups=N_FILTERS), *block(N_FILTERS, 1)]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(N_FILTERS, n_classes)
    return nn.Sequential(*layers, *head)
