"""Keep a stream of Arrow batches in a temporary file, to read some of its columns many times."""

import errno
import tempfile
import threading
import weakref
from collections.abc import Iterator

import pyarrow as pa

from dwellgrid.errors import OutputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class KeptBatches:
    """A stream of batches in a temporary file, which goes when this value does.

    Parameters
    ----------
    stream : pyarrow.RecordBatchReader
        The batches, which are all read now.
    source : str
        The name of the file that they come from, for messages.
    """

    def __init__(self, stream: pa.RecordBatchReader, source: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (The next line closes it.)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()  # Two passes may be under way, and the file has one position.
        # OpenStreetMap's tags make thousands of columns, whose empty cells would fill a disk.
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        try:
            with pa.ipc.new_file(self._file, stream.schema, options=options) as writer:
                for batch in stream:
                    writer.write_batch(batch)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise OutputError(
                f"There is no room for the rows of {source} in {tempfile.gettempdir()}. "
                "Set the environment variable TMPDIR to a folder that has more."
            ) from error

    def read(self, columns: list[int], joined: int = 1) -> Iterator[pa.RecordBatch]:
        """Read the batches again.

        Parameters
        ----------
        columns : list of int
            The positions of the columns that are wanted, in rising order.
        joined : int
            How many of the stream's batches make one.

        Yields
        ------
        pyarrow.RecordBatch
            The rows in their order.
        """
        options = pa.ipc.IpcReadOptions(included_fields=columns, use_threads=False)
        with self._lock:
            reader = pa.ipc.open_file(self._file, options=options)
        numbers = range(reader.num_record_batches)
        for first in numbers[::joined]:
            with self._lock:
                batches = [reader.get_batch(number) for number in numbers[first : first + joined]]
            yield pa.concat_batches(batches)
