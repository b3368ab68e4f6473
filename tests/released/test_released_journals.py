"""Sweeps that were killed after their fifth job, in `formats/`. Each journal is stored as its SQL."""

import contextlib
import csv
import hashlib
import json
import shutil
import sqlite3

import pytest
from released_figures import assert_as_recorded
from released_programs import HERE, command, episodes

FORMATS = HERE.parent / "formats"
SWEEP = ("sweep", "suite.yaml", "--workers", 1, "--out")
MARK = 0.123  # a `latency` that no episode has, so a row that shows it was read from the journal


def unpack(stored, folder):
    shutil.copytree(stored, folder, dirs_exist_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "sweep" / "journal.sqlite")) as journal:
        journal.executescript((folder / "journal.sql").read_text())


def take_versions(sweep, versions):
    """A sweep resumes only with the libraries that it began with, so it is given this machine's."""
    path, record = sweep / "manifest.json", sweep / ".robustrl.jsonl"
    before = path.read_bytes()
    manifest = json.loads(before)
    manifest["versions"] = {name: versions[name] for name in manifest["versions"] if name in versions}
    path.write_text(json.dumps(manifest))
    old, new = (hashlib.sha256(content).hexdigest() for content in (before, path.read_bytes()))
    record.write_text(record.read_text().replace(old, new))


def take_figures(sweep, rows_by_old_hash):
    """A stored job must repeat to the last bit, so the figures are made this machine's. Returns the marked hashes."""
    marked = set()
    with contextlib.closing(sqlite3.connect(sweep / "journal.sqlite")) as journal, journal:
        for number, text in journal.execute("SELECT rowid, answer FROM answers").fetchall():
            answer = json.loads(text)
            for stored in answer if isinstance(answer, list) else ():
                if row := rows_by_old_hash.get(stored["trajectory_hash"]):
                    stored |= {name: type(x)(row[name]) for name, x in stored.items() if isinstance(x, float | str)}
                    if number > 1:  # the first job is run again, as a check
                        stored["latency"] = MARK
                        marked.add(stored["trajectory_hash"])
            journal.execute("UPDATE answers SET answer = ? WHERE rowid = ?", [json.dumps(answer), number])
    return marked


@pytest.mark.parametrize("name", ["unfinished_g1_sweep", "unfinished_hopper_sweep"])
def test_a_killed_sweep_runs_only_what_is_missing_and_ends_as_an_uninterrupted_one(name, tmp_path):
    unpack(FORMATS / "2" / name, tmp_path)
    command(tmp_path, *SWEEP, "whole")
    whole = episodes(tmp_path / "whole")
    with (tmp_path / "uninterrupted.csv").open(newline="") as file:
        recorded = list(csv.DictReader(file))
    assert_as_recorded(whole, recorded)

    take_versions(tmp_path / "sweep", json.loads((tmp_path / "whole" / "manifest.json").read_text())["versions"])
    by_old_hash = {old["trajectory_hash"]: row for old, row in zip(recorded, whole, strict=True)}
    marked = take_figures(tmp_path / "sweep", by_old_hash)
    assert 0 < len(marked) < len(whole) - 2
    command(tmp_path, *SWEEP, "sweep")
    expected = [row | {"latency": str(MARK)} if row["trajectory_hash"] in marked else row for row in whole]
    assert episodes(tmp_path / "sweep") == expected
    assert json.loads((tmp_path / "sweep" / "manifest.json").read_text())["status"] == "done"


def test_a_killed_sweep_of_format_1_is_refused_with_the_reason_and_left_as_it_is(tmp_path):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "sweep").iterdir()}

    unpack(FORMATS / "1" / "unfinished_g1_sweep", tmp_path)
    before = files()
    said = command(tmp_path, *SWEEP, "sweep", status=(2,))
    assert all(words in said for words in ("cannot resume", "format 1", "success", "--out", "--overwrite")), said
    assert files() == before
