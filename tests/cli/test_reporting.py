import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path

from paretolearn.storage.run_folder import RunFolder
from tests.runs import tickets


def commands_in(run, point):
    page = Path(run, "report.html").read_text(encoding="utf-8")
    details = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    return details["points"][point]["texts"]


def paste(cli, run, command):
    with contextlib.chdir(run):
        return cli(command.removeprefix("paretolearn ")).stdout


def test_a_command_acts_on_its_point_and_its_copy_whatever_was_picked_since(cli):
    Path("my data").mkdir()
    Path("my data/it's.csv").write_text("An export\n" + tickets().to_csv(index=False, sep=";"))
    data = shlex.quote("my data/it's.csv")
    cli(f"fit {data} --header 2 --target 'tag_*' --method spar-r1 --out './-a run'")
    shutil.copytree("-a run", "copy")
    assert "-a run" not in Path("copy/report.html").read_text(encoding="utf-8")
    original, pages = Path("-a run/run.json").read_bytes(), [commands_in("copy", i) for i in (0, 3)]
    expected = []
    for commands in pages:
        paste(cli, "copy", commands["pick"])
        expected.append(cli(f"predict copy {data} --header 2").stdout)
    assert expected[0] != expected[1]
    assert [paste(cli, "copy", commands["predict"]) for commands in pages] == expected
    assert RunFolder(Path("copy")).load().point == 3
    assert Path("-a run/run.json").read_bytes() == original
    # A pick keeps the file and its flags.
    assert commands_in("copy", 0)["predict"] == pages[0]["predict"]
    assert "--header=2" in pages[0]["predict"]

    Path("far/away").mkdir(parents=True)
    cli(f"pick {shutil.move('copy', 'far/away')} --index 0")
    assert commands_in("far/away/copy", 1)["predict"].endswith(" new.csv --header=2 --index 1")


def test_naming_a_point_changes_nothing(cli, stored_runs):
    before = {file: file.read_bytes() for file in Path().glob("*/*")}
    assert "point 0" in cli("export classes model.c --index 0 --no-check").stdout
    assert cli("transform labels tickets.csv --index 0").stdout.partition("\n")[0].count(",") == 0
    assert "index must be a point from 0" in cli("predict labels tickets.csv --index 99", 2).stderr
    assert {file: file.read_bytes() for file in Path().glob("*/*")} == before


def test_an_export_is_offered_only_where_it_works(cli, stored_runs):
    for name in ("classes", "labels"):
        cli(f"pick {name} --index 0")
    assert not {"c", "onnx"} & set(commands_in("labels", 0))
    paste(cli, "classes", commands_in("classes", 0)["c"] + " --no-check")
    assert "model_predict" in Path("classes/model.h").read_text()


def test_an_earlier_run_predicts_the_training_file_if_it_is_near(cli, stored_runs):
    cli("pick labels --index 0")
    assert commands_in("labels", 0)["predict"] == "paretolearn predict . ../tickets.csv --index 0"
