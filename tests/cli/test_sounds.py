"""From a folder of audio files, as people save them, to a report and predictions."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from paretolearn import load_recordings
from paretolearn.storage.run_folder import RunFolder
from tests.signals.sounds import GLIDES, RATE, clip

# The rate, the channels, the type of sample, and what a full-scale sample is written as.
SAVED_AS = [
    (RATE, 1, "PCM_16", 1),
    (RATE, 2, "PCM_24", 1),
    (RATE, 1, "FLOAT", 1),
    (RATE, 1, "FLOAT", 2**15),
    (44_100, 2, "PCM_16", 1),
]


def save_clips(folder, n_each, rng):
    for name in GLIDES:
        Path(folder, name).mkdir(parents=True)
        for number in range(n_each):
            rate, n_channels, subtype, scale = SAVED_AS[number % len(SAVED_AS)]
            samples = clip(name, rng, rate, rng.uniform(0.25, 0.33)) * scale / 2**15
            path = Path(folder, name, f"speaker{number // 2}_nohash_{number % 2}.wav")
            soundfile.write(path, np.tile(samples[:, None], n_channels), rate, subtype)


def test_a_folder_of_sounds_is_all_that_a_fit_needs(cli):
    rng = np.random.default_rng(0)
    save_clips("words", 20, rng)
    save_clips("new", 10, rng)
    soundfile.write("words/hush/silent.wav", np.zeros(2400), RATE)
    soundfile.write("words/rise/clipped.wav", np.clip(clip("rise", rng) / 500, -1, 1), RATE)
    cli("fit words --device cortex-m4 --families convolution --seed 0 --out run")

    predicted = pd.read_csv(StringIO(cli("predict run new").stdout))
    assert len(predicted) == 30
    assert (predicted["file"].str.split("/").str[0] == predicted["class"]).mean() > 0.85

    page = Path("run/report.html").read_text()
    assert all(f"The mean spectrogram of {name}" in page for name in GLIDES)
    assert "mel bands, less its level" in page
    outlines = RunFolder(Path("run")).load().recordings
    means = dict(zip(dict.fromkeys(outlines.targets), outlines.spectrograms, strict=True))
    for name, direction in ("rise", 1), ("fall", -1):
        early, late = (half.mean(axis=0)[:22] for half in np.array_split(means[name], 2))
        assert direction * (late.argmax() - early.argmax()) > 0


def test_every_way_of_saving_gives_one_scale_and_names_the_speaker(tmp_path):
    save_clips(tmp_path, len(SAVED_AS), np.random.default_rng(0))
    data = load_recordings(tmp_path)
    peaks = [np.abs(x).max() for x, name in zip(data.X, data.y, strict=True) if name != "hush"]
    assert 2**10 < min(peaks) < max(peaks) < 1.1 * 2**14
    assert sorted(set(data.groups)) == ["speaker0", "speaker1", "speaker2"]
