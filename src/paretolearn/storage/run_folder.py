"""A RUN on disk. docs/storage.md describes its files.

The model's file is named by its content, and `run.json` names that file. So replacing `run.json`
is the one step that changes a RUN, and whatever fails before it leaves the old RUN whole.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from paretolearn.estimators.holdout import Holdout
from paretolearn.estimators.run import Run
from paretolearn.runtime.files import locked, write_atomically
from paretolearn.runtime.serialization import (
    from_newer_release,
    library_versions,
    restore,
    to_bytes,
)
from paretolearn.storage.migrations import FORMAT_VERSION, format_1

_FORMAT = "paretolearn run"
_ANY_DIGEST = "[0-9a-f]" * 16


class RunFolder:
    """Reads and writes the RUN at `path`. It never deletes a file that it did not write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.report = path / "report.html"
        self._manifest = path / "run.json"

    def load(self, trusted: Iterable[str | type] = ()) -> Run:
        manifest = self._read_manifest()
        model = self.path / f"model-{manifest['model']}.skops"
        if not model.is_file() or _digest(content := model.read_bytes()) != manifest["model"]:
            raise self._damaged(model)
        state = restore(
            content, trusted, self.path, manifest["format_version"], manifest["versions"]
        )
        try:
            run = format_1.run_of(state) if manifest["format_version"] == 1 else state
            settings = run.settings or format_1.settings_of(manifest["settings"])
            run = replace(run, settings=settings, point=manifest["point"])
            run = replace(run, decision=manifest.get("decision"), limits=manifest.get("limits", {}))
            if run.decision is not None:
                run.model._check_rule(run.decision)
        except (KeyError, TypeError, AttributeError) as error:
            raise self._damaged(model) from error
        is_named = type(settings.get("method")) is str and type(settings.get("seed")) is int
        if run.point not in range(len(run.front)) or not is_named:
            raise self._damaged(self._manifest)
        return run

    @contextmanager
    def picking(self) -> Iterator[None]:
        """Lock an existing RUN, as `store_pick` requires."""
        self._read_manifest()
        with locked(self.path):
            yield

    def store_pick(self, run: Run, report: str) -> None:
        choice = {"point": run.point, "decision": run.decision, "limits": run.limits}
        self._commit(self._read_manifest() | choice, report)

    @contextmanager
    def fitting(self, *, may_exist: bool) -> Iterator[None]:
        """Lock the folder for a fit. It must be new or empty or, if `may_exist`, hold a RUN."""
        is_new = not self.path.exists()
        if not (is_new or self._is_run() or self._is_empty()):
            raise FileExistsError(
                f"{self.path} exists and is not a RUN, so it is left alone. Name a new folder."
            )
        with locked(self.path):
            if self._is_run() and not may_exist:
                raise FileExistsError(
                    f"{self.path} already holds a RUN. Continue it with `resume`, replace it with "
                    "`overwrite`, or name another folder."
                )
            try:
                yield
            except BaseException:
                with suppress(OSError):
                    self._remove_leftovers(is_new)
                raise

    def stored_settings(self) -> list[dict[str, Any]]:
        """Those of each fit that the folder holds, finished or not."""
        found = [*filter(None, map(_settings_in, self._checkpoints()))]
        if self._manifest.exists():
            found.append(format_1.settings_of(self._read_manifest()["settings"]))
        return found

    def prepare(self, holdout: Holdout, *, resume: bool) -> tuple[Holdout, Path | None]:
        """The fit's settings as it began, and its checkpoint folder (None if it is complete)."""
        checkpoint = (self.resume if resume else self.start)(holdout.settings)
        return format_1.as_begun(holdout, checkpoint) if checkpoint else holdout, checkpoint

    def start(self, settings: dict[str, Any]) -> Path:
        """An empty checkpoint folder for a fit with these settings."""
        checkpoint = self.path / f"checkpoint-{_digest(_as_json(settings))}"
        for other in self._checkpoints():
            if other == checkpoint or _settings_in(other) == settings:
                _discard(other)
        checkpoint.mkdir()
        write_atomically(checkpoint / "settings.json", _as_json(settings))
        return checkpoint

    def resume(self, settings: dict[str, Any]) -> Path | None:
        """The checkpoint folder to go on from, or None if this very fit is complete."""
        stored = []
        for checkpoint in self._checkpoints():
            if (own := _settings_in(checkpoint)) == settings:
                return checkpoint
            stored += [own] if own else []
        if self._manifest.exists():
            manifest = self._read_manifest()
            if format_1.settings_of(manifest["settings"]) == settings:
                return None if manifest["complete"] else self.start(settings)
            stored.append(format_1.settings_of(manifest["settings"]))
        if not stored:
            return self.start(settings)
        changes = min((_changes(other, settings) for other in stored), key=len)
        raise ValueError(
            f"{self.path} belongs to a fit with {' and '.join(changes)}. Give the same to resume "
            "it, or start again with `overwrite`."
        )

    def store(self, run: Run, report: str) -> None:
        """Store `run`, replacing any earlier one. The checkpoint stays if the fit can resume."""
        content = to_bytes(run)
        digest = _digest(content)
        model = self.path / f"model-{digest}.skops"
        manifest = {
            "format": _FORMAT,
            "format_version": FORMAT_VERSION,
            "versions": library_versions(),
            "settings": run.settings,
            "model": digest,
            "complete": not run.cut_short_by,
            "point": run.point,
        }
        write_atomically(model, content)
        try:
            self._commit(manifest, report)
        except OSError:
            if not (self._manifest.exists() and digest.encode() in self._manifest.read_bytes()):
                model.unlink()
            raise
        for replaced in set(self._models()) - {model}:
            replaced.unlink()
        for checkpoint in self._checkpoints():
            if not (run.cut_short_by and _settings_in(checkpoint) == run.settings):
                _discard(checkpoint)

    def _commit(self, manifest: dict[str, Any], report: str) -> None:
        # The report takes its room first, so that a full disk cannot leave it out of date.
        waiting = self.path / ".report.partial"
        try:
            write_atomically(waiting, report.encode(errors="replace"))
            write_atomically(self._manifest, _as_json(manifest))
            waiting.replace(self.report)
        finally:
            waiting.unlink(missing_ok=True)

    def _read_manifest(self) -> dict[str, Any]:
        if not self._manifest.exists():
            if self._checkpoints():
                cause = "its fit has not ended. Wait, or fit again with `resume`"
            elif self._models():
                raise self._damaged(self._manifest)
            else:
                cause = "name the `out` folder of a fit"
            raise FileNotFoundError(f"There is no RUN at {self.path}: {cause}.")
        try:
            manifest = dict(json.loads(self._manifest.read_bytes()))
        except (TypeError, ValueError):
            raise self._damaged(self._manifest) from None
        stored_version, versions = manifest.get("format_version"), manifest.get("versions", {})
        if type(stored_version) is not int or stored_version < 1 or type(versions) is not dict:
            raise self._damaged(self._manifest)
        if stored_version > FORMAT_VERSION:
            raise ValueError(from_newer_release(self.path, versions))
        types = {"versions": dict, "settings": dict, "model": str, "complete": bool, "point": int}
        if not all(type(manifest.get(key)) is kind for key, kind in types.items()):
            raise self._damaged(self._manifest)
        return manifest

    def _damaged(self, file: Path) -> ValueError:
        return ValueError(
            f"The RUN at {self.path} is damaged: {file.name} is missing or changed. Restore the "
            "folder from a copy, or fit again with `overwrite`."
        )

    def _is_run(self) -> bool:
        """Whether the folder holds a RUN, even an unfinished or damaged one."""
        with suppress(OSError, KeyError, TypeError, ValueError):
            if json.loads(self._manifest.read_bytes())["format"] == _FORMAT:
                return True
        return bool(self._models() or self._checkpoints())

    def _is_empty(self) -> bool:
        return self.path.is_dir() and all(file.name == ".lock" for file in self.path.iterdir())

    def _remove_leftovers(self, is_new: bool) -> None:
        """After a failed fit, remove what holds no work, so that the next try needs no flag."""
        for checkpoint in self._checkpoints():
            if not any(checkpoint.glob("*.skops")):
                _discard(checkpoint)
        if is_new and self._is_empty():
            shutil.rmtree(self.path)

    def _checkpoints(self) -> list[Path]:
        return sorted(self.path.glob(f"checkpoint-{_ANY_DIGEST}"))

    def _models(self) -> list[Path]:
        return sorted(self.path.glob(f"model-{_ANY_DIGEST}.skops"))


def _settings_in(checkpoint: Path) -> dict[str, Any] | None:
    file = checkpoint / "settings.json"
    try:
        return format_1.settings_of(dict(json.loads(file.read_bytes())))
    except (FileNotFoundError, TypeError, ValueError):  # then it is never resumed
        return None


def _changes(stored: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """The stored settings that differ, in words."""

    def described(name: str) -> str:
        if name not in stored:
            return f"no `{name}`"
        if name in ("data", "test"):
            return f"other rows or columns in `{name}`"
        is_hidden = name in ("groups", "order_by", "prices", "always_keep")
        return f"other `{name}`" if is_hidden else f"`{name}={stored[name]}`"

    return [described(name) for name in given | stored if stored.get(name) != given.get(name)]


def _discard(checkpoint: Path) -> None:
    # Without its settings, a folder that a kill leaves half removed is never resumed.
    (checkpoint / "settings.json").unlink(missing_ok=True)
    shutil.rmtree(checkpoint)


def _as_json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
