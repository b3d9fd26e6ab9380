"""The names of chips and boards, and what follows from them."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from paretolearn import CompactClassifier
from paretolearn.compact.arguments import limits_of
from paretolearn.compact.budget import UNLIMITED
from paretolearn.devices import DEVICES, device_named
from paretolearn.window_features.inputs import WindowInputs
from tests.signals.samples import tones

CHIPS = [(device, chip) for device in DEVICES.values() for chip in device.chips]


@pytest.mark.parametrize(
    ("spellings", "device", "mhz"),
    [
        (["rp2040", "Raspberry Pi Pico", "rpipico", "RP2040-Zero"], "cortex-m0", 125),
        (["cortex-m0", "Cortex-M0+", "ARM Cortex M0", "m0"], "cortex-m0", 48),
        (["esp32-c3", "ESP32C3", "esp32_c3", "esp32-c3-devkitm-1"], "rv32imc", 160),
        (["ch32v003", "CH32V003F4P6"], "rv32ec", 48),
        (["nrf52840", "nRF52840-DK", "Arduino Nano 33 BLE"], "cortex-m4", 64),
        (["uno", "Arduino Uno", "atmega328p-pu", "nano"], "avr", 16),
        (["Arduino Uno R4 WiFi"], "cortex-m4", 48),
    ],
)
def test_spelling_is_forgiven(spellings, device, mhz):
    assert {(found.name, found.mhz) for found in map(device_named, spellings)} == {(device, mhz)}


@pytest.mark.parametrize(
    "name", ["esp32", "esp32-s3", "esp32-c61", "pico 2", "nano esp32", "stm32f411rc", "m3", "", 4]
)
def test_another_chip_with_a_similar_name_is_refused(name):
    with pytest.raises(ValueError, match="name the nearest of cortex-m0"):
        device_named(name)


@pytest.mark.parametrize("mhz", [0, -8, np.nan, np.inf, 48e6, "fast"])
def test_a_clock_must_be_one_in_megahertz(mhz):
    with pytest.raises(ValueError, match="mhz"):
        device_named("uno", mhz)


def test_no_name_is_shared_by_two_chips():
    for device, chip in CHIPS:
        for found in map(device_named, (chip.name, *chip.aliases)):
            assert (found.name, found.chip) == (device.name, chip)


def test_the_manual_lists_every_chip_with_its_clock():
    page = (Path(__file__).parents[2] / "docs/devices.md").read_text()
    for device, chip in CHIPS:
        assert re.search(rf"\| {chip.name} \|.*`{device.name}` \| {chip.mhz:g} \|", page)


@pytest.mark.parametrize(
    ("settings", "limits"),
    [
        ({"device": "ch32v003"}, (14 * 1024, UNLIMITED, 1536)),
        ({"device": "ch32v003", "max_bytes": 15_000, "max_ram": 99}, (15_000, UNLIMITED, 99)),
        ({"device": "ch32v003", "max_bytes": 10**6, "max_ram": 10**6}, (16_384, UNLIMITED, 2048)),
        ({"device": "rv32ec", "max_cycles": 9}, (UNLIMITED, 9, UNLIMITED)),
        ({"device": "avr", "max_bytes": 50_000}, (50_000, UNLIMITED, 1536)),
    ],
)
def test_a_chip_limits_a_model_to_its_memory(settings, limits):
    assert limits_of(CompactClassifier(**settings)) == limits


@pytest.mark.parametrize(("device", "is_streamed"), [("ch32v003", True), ("rp2040", False)])
def test_a_window_that_would_crowd_a_chip_is_streamed(device, is_streamed):
    windows = tones(length=256)[0]
    channels = [*map(str, range(windows.shape[1]))]
    inputs = WindowInputs.of(CompactClassifier(device=device), windows[:20], channels)
    assert inputs.bank.streaming == is_streamed


def test_a_chip_gets_the_models_of_its_device():
    X, y = load_iris(return_X_y=True)
    chip, device = (
        CompactClassifier(400, device=name, families=["tree"], cv=2, random_state=0).fit(X, y)
        for name in ("esp32-c3", "rv32imc")
    )
    assert chip.model_.device == "rv32imc"
    assert chip.front_.to_frame().equals(device.front_.to_frame())
    assert chip.milliseconds_ == pytest.approx(chip.cycles_ / 160_000)
    assert chip.set_params(mhz=80).milliseconds_ == pytest.approx(chip.cycles_ / 80_000)
