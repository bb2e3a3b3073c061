"""The entries of a text file that is too large for memory, parsed once and kept on disk in a file for each chunk."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from explorer.storage.files.tables import Batch, Listing

_HELD = 1 << 24  # bytes that wait to be written, so that a file in no order is not written an entry at a time


def _record(order: int, dtype: np.dtype) -> np.dtype:
    return np.dtype([("coords", np.int64, (order,)), ("values", dtype)])


def _records(batch: Batch) -> np.ndarray:
    coords, values = batch
    records = np.empty(len(values), _record(len(coords), values.dtype))
    records["values"] = values
    for mode, column in enumerate(coords):
        records["coords"][:, mode] = column
    return records


@dataclass
class Spool:
    """Batches on disk, in the order of the file. They can be gone through many times."""

    path: Path
    lengths: list[int]
    record: np.dtype

    @staticmethod
    def of(path: Path, batches: Iterable[Batch]) -> "Spool":
        """There is at least one batch."""
        lengths = []
        with open(path, "wb") as file:
            for records in map(_records, batches):
                file.write(records.data)
                lengths.append(len(records))
        return Spool(path, lengths, records.dtype)

    def __iter__(self) -> Iterator[Batch]:
        with open(self.path, "rb") as file:
            for length in self.lengths:
                records = np.fromfile(file, self.record, length)
                yield list(records["coords"].T), records["values"]


def distributed(listing: Listing, edges: Sequence[Sequence[int]], folder: Path) -> tuple[dict[int, int], str]:
    """Writes each chunk's entries under its number, in row-major order. Gives their counts, and a hash of them all."""
    counts, digest = dict[int, int](), hashlib.sha256()
    for records in _gathered(listing.batches):
        digest.update(records.data)
        coords, owners = records["coords"], np.zeros(len(records), np.int64)
        for mode, own in enumerate(map(np.asarray, edges)):
            places = np.searchsorted(own, coords[:, mode], "right") - 1
            coords[:, mode] -= own[places]
            owners = owners * (len(own) - 1) + places
        order = np.argsort(owners, kind="stable")
        numbers, starts = np.unique(owners[order], return_index=True)
        for number, part in zip(numbers.tolist(), np.split(records[order], starts)[1:], strict=True):
            counts[number] = counts.get(number, 0) + len(part)
            with open(folder / str(number), "ab") as file:
                file.write(part.data)
    return counts, digest.hexdigest()


def _gathered(batches: Iterable[Batch]) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    for records in map(_records, batches):
        held.append(records)
        if sum(own.nbytes for own in held) >= _HELD:
            yield np.concatenate(held)
            held.clear()
    if held:
        yield np.concatenate(held)


def loaded(path: Path, count: int, order: int, dtype: np.dtype) -> Batch | None:
    """The entries of one chunk, in its own coordinates. None if its file is not as it was written."""
    record = _record(order, dtype)
    if count and not (path.is_file() and path.stat().st_size == count * record.itemsize):
        return None
    records = np.fromfile(path, record) if count else np.zeros(0, record)
    return list(records["coords"].T), np.ascontiguousarray(records["values"])
