import re
from pathlib import Path

import pytest

from paretolearn import load_model
from tests.runs import wines

FIT = "fit wines.csv --target class"


@pytest.fixture(autouse=True)
def _table(cli):
    wines().to_csv("wines.csv", index=False)


def test_from_a_table_to_an_arduino_library(cli, plain_reports):
    printed = cli(f"{FIT} --device avr --max-size 1KB --max-ram 100 --out run").stdout
    assert re.search(r"flash +RAM +cycles +ms at 16 MHz", printed)
    front = load_model("run").front_.to_frame()
    assert front["ram_bytes"].max() <= 100

    quickest = front.loc[front["cycles"].idxmin()]
    limits = f"--max-cycles {quickest['cycles']:.0f} --max-size 1KB --max-ram 1KB"
    said = " ".join(cli(f"pick run {limits}").stdout.split())
    model = load_model("run")
    assert model.cycles_ == quickest["cycles"] < front["cycles"].max()
    assert f"{model.ram_bytes_} bytes of RAM, and at most {model.cycles_} cycles" in said
    assert "The nearest is point" in cli("pick run --max-cycles 5", status=2).stderr

    exported = cli("export run wines.zip --check wines.csv")
    assert f"Promised on the ATmega328P: {model.flash_bytes_} bytes" in exported.output
    assert Path("wines.zip").is_file()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--device z80", "--device must be one of"),
        ("--device avr --cost columns", "--device needs --cost bytes"),
        ("--max-cycles 100", "Name it with --device"),
        ("--device avr --max-ram lots", "--max-ram takes a number"),
        ("--device avr --max-cycles 9", "the nearest has"),
    ],
)
def test_a_wrong_setting_names_its_flag(cli, flags, message):
    assert message in " ".join(cli(f"{FIT} {flags}", status=2).stderr.split())
