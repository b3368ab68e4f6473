"""The answers of the jobs that have finished. A study resumes by running again from the top against these."""

from __future__ import annotations

import contextlib
import functools
import json
import sqlite3
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import WriteError, free_reserve, note_growing
from robustrl_ros.studies.execution.jobs import Job


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        note_growing(path, path.with_name(f"{path.name}-journal"))
        try:
            self._database = sqlite3.connect(path, timeout=0, isolation_level=None)
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS answers (job TEXT PRIMARY KEY, answer TEXT, subject TEXT, stated TEXT);"
                "COMMIT"
            )
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                raise InputError(f"another program has {path} open") from None
            if isinstance(error, sqlite3.OperationalError):  # no fault of the file's
                raise WriteError(path, error) from None
            raise InputError(f"cannot open {path}: {error}; remove it to run every episode again") from None

    def __contains__(self, key: str) -> bool:
        return self._database.execute("SELECT 1 FROM answers WHERE job = ?", [key]).fetchone() is not None

    def __getitem__(self, key: str) -> Any:
        return json.loads(self._database.execute("SELECT answer FROM answers WHERE job = ?", [key]).fetchone()[0])

    def first_episodes(self, subject: str) -> tuple[Any, Any] | None:
        """The statement and the rows of the first job that ran episodes of this subject."""
        query = "SELECT stated, answer FROM answers WHERE subject = ? ORDER BY rowid LIMIT 1"
        found = self._database.execute(query, [subject]).fetchone()
        return found and (json.loads(found[0]), json.loads(found[1]))

    def add(self, job: Job, answer: str) -> None:
        """On a full disk, this answer is kept on the folder's reserve, and the study then ends."""
        repeat = [job.case.subject.key, json.dumps(job.stated)] if job.gives_episodes else [None, None]
        insert = functools.partial(
            self._database.execute, "INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", [job.key, answer, *repeat]
        )
        try:
            insert()
        except sqlite3.OperationalError as error:
            if free_reserve(self._path.parent):
                with contextlib.suppress(sqlite3.OperationalError):
                    insert()
            raise WriteError(self._path, error) from None

    def close(self) -> None:
        self._database.close()
