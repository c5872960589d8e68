"""Converts a fleet's perf recordings to one Parquet dataset, on Apache Spark.

    spark-submit perfpipe_spark.py --output DATASET RECORDING... [-- PERFCONV_FLAG...]

Each executor streams its recordings through perfconv as Arrow batches, and
writes DATASET/day=DAY/host=HOST/ID.parquet, where ID is a hash of the
recording's path. A recording can therefore only replace its own rows, however
often a job or a task is run. DATASET/_report/ID.json says how it went.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import datetime
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import fs
from pyspark.sql import SparkSession

__all__ = ["Job", "Outcome", "SetupError", "convert"]

Status = Literal["complete", "damaged", "failed"]

_ROW_GROUP = 128 << 10
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TASKS_PER_CORE = 8
# perfconv's exit statuses.
_OK, _FAILED, _PARTIAL = 0, 1, 3


class SetupError(RuntimeError):
    """A fault of the job, the cluster or perfconv's flags, and not of a recording."""


@dataclasses.dataclass(frozen=True)
class Job:
    """What to do with every recording."""

    output: str
    """The dataset: a directory that all executors see, or a URI such as s3://bucket/dir."""
    perfconv: str = "perfconv"
    """The command, as the executors find it."""
    flags: tuple[str, ...] = ()
    """More of perfconv's flags, such as --symfs or --table."""
    force: bool = False
    """Convert even the recordings that have not changed since the last run."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    """One recording's entry in the report."""

    source: str
    status: Status
    """A damaged recording's intact rows are in the dataset. A failed one adds none."""
    rows: int
    problems: list[str]
    warnings: list[str]
    files: list[str]
    """Relative to the dataset."""
    fingerprint: str
    """Changes with the recording's size and time, and with the flags. Empty for a failed one."""
    skipped: bool = False
    """An earlier run has converted it."""


def convert(spark: SparkSession, recordings: Iterable[str], job: Job) -> list[Outcome]:
    """Adds recordings, which are paths or URIs, to the dataset, and returns their outcomes in order."""
    sources = list(dict.fromkeys(_source(r) for r in recordings))
    if not sources:
        return []
    job = dataclasses.replace(job, output=_absolute(job.output))
    context = spark.sparkContext
    if __name__ != "__main__":  # Spark sends a script's own functions along, but not a module's
        context.addPyFile(__file__)
    tasks = min(len(sources), max(context.defaultParallelism, 2) * _TASKS_PER_CORE)
    return context.parallelize(sources, tasks).map(lambda source: _Recording(source, job).update()).collect()


def _is_uri(path: str) -> bool:
    return "://" in path


def _absolute(path: str) -> str:
    return path if _is_uri(path) else os.path.abspath(path)


def _source(recording: str) -> str:
    """Returns the one spelling of a recording. A directory's data file means the directory."""
    path = _absolute(recording)
    if not _is_uri(path) and os.path.basename(path) == "data" and os.path.exists(path + ".0"):
        return os.path.dirname(path)
    return path


def _locate(path: str) -> tuple[fs.FileSystem, str]:
    if _is_uri(path):
        system, inner = fs.FileSystem.from_uri(path)
        return system, inner.rstrip("/")
    return fs.LocalFileSystem(), path


class _Dataset:
    """The output, whose files appear whole or not at all."""

    def __init__(self, path: str) -> None:
        self.system, self.root = _locate(path)

    def create_temporary(self) -> tuple[str, pa.NativeFile]:
        # Readers pass over names that start with _, and globs over ones without .parquet.
        self.system.create_dir(f"{self.root}/_temporary")
        name = f"_temporary/{uuid.uuid4().hex}"
        return name, self.system.open_output_stream(f"{self.root}/{name}")

    def move(self, temporary: str, name: str) -> None:
        self.system.create_dir(f"{self.root}/{name.rpartition('/')[0]}")
        self.system.move(f"{self.root}/{temporary}", f"{self.root}/{name}")

    def exists(self, name: str) -> bool:
        return bool(self.system.get_file_info(f"{self.root}/{name}").is_file)

    def remove(self, name: str) -> None:
        if self.exists(name):
            self.system.delete_file(f"{self.root}/{name}")

    def read_outcome(self, name: str) -> Outcome | None:
        if not self.exists(name):
            return None
        with self.system.open_input_stream(f"{self.root}/{name}") as file:
            return Outcome(**json.loads(file.read()))

    def write_outcome(self, name: str, outcome: Outcome) -> None:
        fields = dataclasses.asdict(outcome)
        del fields["skipped"]
        temporary, file = self.create_temporary()
        with file:
            file.write(json.dumps(fields).encode() + b"\n")
        self.move(temporary, name)


def _plain(kind: pa.DataType) -> pa.DataType:
    """Returns a type without dictionaries, which Parquet makes for itself."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    return kind


class _Part:
    """One recording's file in one partition, under a temporary name."""

    def __init__(self, dataset: _Dataset, schema: pa.Schema) -> None:
        self.schema = pa.schema([field.with_type(_plain(field.type)) for field in schema], schema.metadata)
        self.temporary, self.file = dataset.create_temporary()
        self.writer = pq.ParquetWriter(self.file, self.schema, compression="zstd")
        self.held: list[pa.RecordBatch] = []
        self.rows = self.written = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self.held.append(batch.cast(self.schema))
        self.rows += batch.num_rows
        if self.rows - self.written >= _ROW_GROUP:
            self.flush()

    def flush(self) -> None:
        if self.held:
            self.writer.write_table(pa.Table.from_batches(self.held))
        self.held, self.written = [], self.rows

    def close(self) -> None:
        if not self.file.closed:
            self.flush()
            self.writer.close()
            self.file.close()


def _partition_value(text: str | None) -> str:
    """Escapes as Hive does, and cuts to what a file name can hold."""
    if not text:
        return _HIVE_NULL
    return re.sub(r"[^\w.\-\x80-\U0010ffff]", lambda m: f"%{ord(m[0]):02X}", text.encode()[:80].decode(errors="ignore"))


def _by_day(batch: pa.RecordBatch, otherwise: datetime.date) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Splits a batch by the UTC day of its wall times. Rows with none get the day otherwise."""
    days = pc.fill_null(batch["wall_time"].cast(pa.timestamp("us")).cast(pa.date32()), otherwise)
    distinct = days.unique()
    for day in distinct:
        yield day.as_py().isoformat(), batch if len(distinct) == 1 else batch.filter(pc.equal(days, day))


class _Recording:
    """The work on one recording, on an executor."""

    def __init__(self, source: str, job: Job) -> None:
        self.source, self.job = source, job
        self.dataset = _Dataset(job.output)
        self.id = hashlib.sha256(os.fsencode(source)).hexdigest()[:32]
        self.report = f"_report/{self.id}.json"
        self.parts: dict[str, _Part] = {}

    def update(self) -> Outcome:
        """Brings the dataset up to date with the recording."""
        before = self.dataset.read_outcome(self.report)
        old_files = before.files if before else []
        try:
            fingerprint, day = self._examine()
        except (OSError, pa.ArrowException) as error:
            if before and before.status != "failed":  # it was converted, and has been cleared away since
                return dataclasses.replace(before, skipped=True)
            return self._fail(before, [str(error)])
        if before and before.fingerprint == fingerprint and not self.job.force and all(map(self.dataset.exists, old_files)):
            return dataclasses.replace(before, skipped=True)
        try:
            stats = self._run(day)
            if stats["exit_status"] == _FAILED:
                return self._fail(before, [stats["error"], *stats["damage"]])
            status: Status = "damaged" if stats["damage"] else "complete"
            rows = sum(part.rows for part in self.parts.values())
            outcome = Outcome(self.source, status, rows, stats["damage"], stats["warnings"], sorted(self.parts), fingerprint)
            self._commit(outcome, old_files)
            return outcome
        finally:
            for part in self.parts.values():
                part.close()
                self.dataset.remove(part.temporary)

    def _fail(self, before: Outcome | None, problems: list[str]) -> Outcome:
        """Leaves the rows of an earlier version of the recording where they are."""
        outcome = Outcome(self.source, "failed", before.rows if before else 0, problems, [], before.files if before else [], "")
        self.dataset.write_outcome(self.report, outcome)
        return outcome

    def _commit(self, outcome: Outcome, old_files: list[str]) -> None:
        # The report always lists every file that may exist, so the run after a crash can clear up.
        files = sorted({*old_files, *outcome.files})
        self.dataset.write_outcome(
            self.report, dataclasses.replace(outcome, status="failed", problems=["interrupted"], files=files, fingerprint="")
        )
        for name in files:
            if name not in self.parts:
                self.dataset.remove(name)
        for name, part in self.parts.items():
            part.close()
            self.dataset.move(part.temporary, name)
        self.dataset.write_outcome(self.report, outcome)

    def _examine(self) -> tuple[str, datetime.date]:
        """Returns the recording's fingerprint, and the day on which it was last written."""
        system, path = _locate(self.source)
        files = [system.get_file_info(path)]
        if files[0].type == fs.FileType.NotFound:
            raise FileNotFoundError(f"{self.source}: no such file or directory on {os.uname().nodename}")
        if files[0].type == fs.FileType.Directory:
            files = [f for f in system.get_file_info(fs.FileSelector(path)) if f.is_file] or files
        state = [sorted((f.base_name, f.size, f.mtime_ns) for f in files), self.job.flags]
        written = datetime.datetime.fromtimestamp(max(f.mtime_ns or 0 for f in files) / 1e9, datetime.timezone.utc)
        return hashlib.sha256(json.dumps(state).encode()).hexdigest()[:32], written.date()

    def _run(self, day: datetime.date) -> dict[str, Any]:
        """Streams perfconv's rows into self.parts, and returns its --stats."""
        remote = _is_uri(self.source)
        label = os.fsencode(self.source).decode(errors="replace")
        with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "stderr"), "w+b") as stderr:
            stats_path = Path(scratch, "stats.json")
            command = [self.job.perfconv, *self.job.flags, "-q", "--to", "arrow", "--stats", str(stats_path)]
            command += ["--label", f"source={label}", "--", "-" if remote else self.source]
            try:
                process = subprocess.Popen(
                    command, stdin=subprocess.PIPE if remote else subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr
                )
            except OSError as error:
                raise SetupError(f"cannot run perfconv: {error}; install it on every executor, or give --perfconv") from error
            with self._feeding(process.stdin) as read_errors, process.stdout or contextlib.nullcontext() as rows:
                unreadable = self._take(rows, day)
            status = process.wait()
            stderr.seek(0)
            messages = stderr.read().decode(errors="replace")
            stats: dict[str, Any] = json.loads(stats_path.read_text(encoding="utf-8")) if stats_path.exists() else {}
        # An error that starts with a flag's name would be every recording's.
        if status not in (_OK, _FAILED, _PARTIAL) or not stats or stats.get("error", "").startswith("--"):
            raise SetupError(f"perfconv ended with status {status} on {self.source}: {messages}")
        if read_errors or (unreadable and status != _FAILED):
            stats.update(exit_status=_FAILED, error=f"{self.source}: {read_errors[0] if read_errors else unreadable}")
        return stats

    @contextlib.contextmanager
    def _feeding(self, stdin: IO[bytes] | None) -> Iterator[list[Exception]]:
        """Copies a recording that is behind a URI to stdin. The list gets the error in reading it."""
        errors: list[Exception] = []

        def feed(pipe: IO[bytes]) -> None:
            try:
                system, path = _locate(self.source)
                # perfconv unwraps gzip and zstd itself, and may stop reading at a fault.
                with contextlib.suppress(BrokenPipeError), pipe, system.open_input_stream(path, compression=None) as file:
                    shutil.copyfileobj(file, pipe, 1 << 20)
            except (OSError, pa.ArrowException) as error:
                errors.append(error)

        if stdin is None:
            yield errors
            return
        thread = threading.Thread(target=feed, args=(stdin,), daemon=True)
        thread.start()
        yield errors
        thread.join()

    def _take(self, stream: IO[bytes] | None, day: datetime.date) -> str | None:
        """Returns the error of a stream that is cut short, as when perfconv fails."""
        try:
            reader = pa.ipc.open_stream(stream)
        except (OSError, pa.ArrowException) as error:
            return str(error)
        while True:
            try:
                batch = reader.read_next_batch()
            except StopIteration:
                return None
            except (OSError, pa.ArrowException) as error:
                return str(error)
            host = _partition_value(batch["host"][0].as_py())
            for its_day, rows in _by_day(batch.drop_columns("host"), day):
                name = f"day={its_day}/host={host}/{self.id}.parquet"
                if name not in self.parts:
                    self.parts[name] = _Part(self.dataset, rows.schema)
                self.parts[name].add(rows)


def _parse(argv: Sequence[str]) -> tuple[list[str], Job]:
    parser = argparse.ArgumentParser(
        prog="perfpipe_spark.py",
        description="Convert perf recordings to a Parquet dataset, partitioned by day and host.",
        epilog="Whatever follows -- goes to perfconv, such as --symfs DIR or --table switches.",
    )
    parser.add_argument("recordings", nargs="*", metavar="RECORDING", help="a path that every executor sees, or a URI")
    parser.add_argument("-o", "--output", required=True, metavar="DATASET", help="a directory or a URI")
    parser.add_argument("--list", metavar="FILE", help="take recordings from FILE too, one a line")
    parser.add_argument("--perfconv", default="perfconv", metavar="PATH", help="the command on the executors")
    parser.add_argument("--force", action="store_true", help="convert even the recordings that have not changed")
    own = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_intermixed_args(argv[:own])
    recordings: list[str] = args.recordings
    if args.list:
        try:
            recordings += [os.fsdecode(line) for line in Path(args.list).read_bytes().splitlines() if line]
        except OSError as error:
            parser.error(f"--list: {error}")
    if not recordings:
        parser.error("name at least one recording")
    return recordings, Job(args.output, args.perfconv, tuple(argv[own + 1 :]), args.force)


def main(argv: Sequence[str]) -> None:
    """The entry point for spark-submit. Prints the recordings that had problems, and the totals."""
    recordings, job = _parse(argv)
    spark = SparkSession.builder.appName("perfpipe").getOrCreate()
    try:
        outcomes = convert(spark, recordings, job)
    finally:
        spark.stop()
    for outcome in outcomes:
        if outcome.status != "complete":
            print(f"{outcome.status}: {outcome.source!a}: {outcome.problems[0].removeprefix(outcome.source + ': ')!a}")
    counts = Counter(outcome.status for outcome in outcomes)
    print(
        f"{sum(outcome.rows for outcome in outcomes)} rows of {len(outcomes)} recordings:",
        f"{counts['complete']} complete, {counts['damaged']} damaged, {counts['failed']} failed;",
        f"{sum(outcome.skipped for outcome in outcomes)} were converted already. The report is in {job.output}/_report",
    )


if __name__ == "__main__":
    main(sys.argv[1:])
