"""Spoken keywords and digits from new speakers, under a chip's limits, beside the usual peers."""

import time
import zlib
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from benchmarks import sounds_peers as peers
from benchmarks.harness import CASES, arguments, measure, publish, timed
from paretolearn import CompactClassifier, WindowClassifier, load_recordings
from paretolearn.data.signals.cutting import Cutting
from paretolearn.devices import DEVICES
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.from_sklearn.describing import describe

FITS = {
    "keywords, M0": ("cortex-m0", {"max_bytes": 6144, "max_ram": 4096, "max_cycles": 2_000_000}),
    "keywords, M4": ("cortex-m4", {"max_bytes": 16_384, "max_cycles": 2_600_000}),
    "digits, M4": ("cortex-m4", {"max_bytes": 8192}),
}
SEED = 0
LATE_SECONDS = 0.1
N_EMULATED = 4


def clips_of(folder: Path, name: str):
    """The training recordings, and the test recordings. No speaker is in both."""
    pattern = "{class}_{group}_*" if name == "digits" else None
    clips = load_recordings(folder / "audio" / f"{name}.zip", names=pattern)

    def is_test(take) -> bool:
        if name == "digits":
            return take.group in ("george", "theo")
        speaker = take.group if "_nohash_" in take.file else PurePosixPath(take.file).stem
        return zlib.crc32(speaker.encode()) % 10 < 3

    sides = ([take for take in clips.takes if is_test(take) == side] for side in (False, True))
    return tuple(replace(clips, takes=takes) for takes in sides)


def windows_of(train, *more) -> list[np.ndarray]:
    """A window for each recording, as a fit on `train` cuts them."""
    cutting = Cutting.for_takes(train.takes, train.layout, None, None)
    cuts = (cutting.cut(each.takes, every_take=True) for each in (train, *more))
    return [cut.windows for cut in cuts]


def errors_of(predict, windows: np.ndarray, test) -> dict:
    """A late clip starts with silence, and loses its end."""
    delay = round(LATE_SECONDS * test.sample_rate)
    changed = {
        "test error": windows,
        "at a quarter of the gain": np.rint(windows / 4),
        "100 ms late": np.pad(windows[:, :, :-delay], [(0, 0), (0, 0), (delay, 0)]),
    }
    return {name: np.mean(predict(each) != test.y) for name, each in changed.items()}


def sounds_within(folder: Path, fit: str) -> dict:
    """The best-validated point, and what some test clips take in the emulator."""
    (device, limits), (train, test) = FITS[fit], clips_of(folder, fit.split(",")[0])
    model = WindowClassifier(CompactClassifier(device=device, **limits, random_state=SEED))
    _, seconds = timed(model.fit, train, train.y, clock=time.process_time)
    best, windows = model.pick(max_size=limits["max_bytes"]), windows_of(train, test)[1]
    described = describe(best)
    reader, sources = described.program.readers[0], print_integer_c(described, "model")
    some = windows[np.linspace(0, len(windows) - 1, N_EMULATED).astype(int)]
    files = {"model.c": sources.source, "model.h": sources.header}
    rows = np.int16(reader.integers(some).swapaxes(1, 2))
    found = emulated_reader(reader, DEVICES[device], files, rows)
    if (best.classes_[found.answers] != best.predict(some)).any():
        raise AssertionError(f"The {device} answers otherwise than Python.")
    stated = best.flash_bytes_, best.ram_bytes_, best.cycles_
    return {
        "validated": best.front_.objectives[0, 0],
        **errors_of(best.predict, windows, test),
        "model": best.search_.descriptions_[0],
        **dict(zip(("stated flash", "stated RAM", "stated cycles"), stated, strict=True)),
        **dict(zip(("flash", "RAM", "cycles"), found.footprint, strict=True)),
        "CPU seconds": seconds,
    }


def sounds_peer(folder: Path, name: str, peer: str) -> dict:
    train, test = clips_of(folder, name)
    fitted, windows = windows_of(train, test)
    if peer == "DS-CNN":
        predict = peers.ds_cnn(fitted, train.y, SEED, CASES / f"ds-cnn-{name}.pt")
    else:
        predict = peers.logistic(fitted, train.y, peer.split()[-1])
    return errors_of(predict, windows, test)


def main() -> None:
    options = arguments(__doc__, "peers", "fits")
    logistic = ("logistic regression on frames", "logistic regression on thirds")
    rivals = [{"name": name, "peer": peer} for name in ("keywords", "digits") for peer in logistic]
    rivals.insert(0, {"name": "keywords", "peer": "DS-CNN"})
    theirs = measure(sounds_peer, rivals, options.data)
    if "fits" not in options.only:
        return
    ours = measure(sounds_within, [{"fit": fit} for fit in FITS], options.data, alone=True)
    ours, theirs = ours.set_index("fit"), theirs.assign(fit=theirs["name"] + ", " + theirs["peer"])
    errors = pd.concat([ours.loc[:, :"100 ms late"], theirs.set_index("fit").iloc[:, 2:]])
    is_of_digits = errors.index.str.startswith("digits")
    publish("sounds", pd.concat([errors[~is_of_digits], errors[is_of_digits]]), 3)
    costs = ours.loc[:, "model":].rename(columns={"peak_gb": "peak GB"})
    publish("sounds_costs", costs.astype({"CPU seconds": int}), 2)


if __name__ == "__main__":
    main()
