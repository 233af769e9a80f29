"""A text file as blocks of whole lines, in UTF-8 with plain line feeds."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import xxhash

from trialwise.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 8 << 20
"""Text that is parsed at once, which is about a batch of rows."""
MOST_LINE_BYTES = 16 << 20
UTF16 = (b"\xff\xfe", b"\xfe\xff")
COMPRESSED = "gz|bz2|xz|zstd?"
_OPENERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_MAGIC = tuple(_OPENERS)
_SMALL_FILE_BYTES = 1 << 15
"""The start of each file is kept in memory, which for most small files is all of it."""


@dataclass(eq=False)
class File:
    """A file on disk, or the bytes of a pipe, which can be read only once."""

    name: str
    content: Path | bytes
    progress: float = 0.0
    _digest: str = field(default="", init=False)

    @cached_property
    def size(self) -> int:
        if isinstance(self.content, Path) and len(self._opening) == _SMALL_FILE_BYTES:
            return self.content.stat().st_size
        return len(self.content if isinstance(self.content, bytes) else self._opening)

    def open(self) -> IO[bytes]:
        """A small file is read from disk only once."""
        return io.BytesIO(self._opening) if len(self._opening) < _SMALL_FILE_BYTES else self._open()

    def start(self, size: int) -> bytes:
        return self._opening[:size]

    def peek(self, size: int) -> bytes:
        """The first bytes, unpacked but not decoded."""
        is_at_hand = min(size, len(self._opening) + 1) <= _SMALL_FILE_BYTES
        if is_at_hand and not self._opening.startswith(_MAGIC):
            return self._opening[:size]
        with self._unpacked() as (stream, _):
            return stream.read(size)

    def digest(self) -> str:
        """Of the bytes as they are stored."""
        if not self._digest:
            with self.open() as stream:
                deque(self._hashed(iter(partial(stream.read, 1 << 18), b"")), maxlen=0)
        return self._digest

    def _hashed(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The file's blocks, which leave its digest behind and so spare it a second reading."""
        digest = xxhash.xxh3_128()
        for block in blocks:
            digest.update(block)
            yield block
        self._digest = f"xxh3-128:{digest.hexdigest()}"

    @cached_property
    def _opening(self) -> bytes:
        with self._open() as stream:
            return stream.read(_SMALL_FILE_BYTES)

    def _open(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        try:
            return self.content.open("rb")
        except OSError as error:
            raise InputError(f"Cannot open {self.name}: {error.strerror}.") from None

    def head(self) -> bytes:
        """The first megabyte as text, of which the last line may be cut short."""
        with self._unpacked() as (stream, _):
            start = stream.read(1 << 20)
            whole = start.startswith(UTF16) or len(start) < 1 << 20
            return self._clean(start if whole else start + stream.readline(MOST_LINE_BYTES))

    def whole(self) -> bytes:
        with self._unpacked() as (stream, _):
            return self._clean(stream.read())

    def blocks(self) -> Iterator[bytes]:
        """Blocks that each end with a line feed."""
        with self._unpacked() as (stream, raw):
            blocks = self._split(stream, is_stored=stream is raw)
            for block in self._hashed(blocks) if stream is raw else blocks:
                self.progress = raw.tell() / self.size
                yield self._clean(block)

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and the stream of the bytes as they are stored."""
        magic = next((magic for magic in _MAGIC if self._opening.startswith(magic)), None)
        with self.open() as raw:
            try:
                yield raw if magic is None else _OPENERS[magic](raw), raw
            except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                raise damaged(self.name, error) from None

    def _split(self, stream: IO[bytes], is_stored: bool) -> Iterator[bytes]:
        rest = b""
        while block := stream.read(_to_line_end(stream) if is_stored else BLOCK_BYTES):
            if block.startswith(UTF16):  # It cannot be cut at a line-feed byte.
                block += stream.read()
            tail = b"" if block.endswith(b"\n") else stream.readline(MOST_LINE_BYTES)
            block, rest = rest + block + tail, b""
            if len(tail) == MOST_LINE_BYTES and not tail.endswith(b"\n"):
                if b"\r" not in tail[:-1]:
                    self._refuse_binary(block)
                    raise InputError(
                        f"{self.name} has a line of over {MOST_LINE_BYTES >> 20} MB, which is the "
                        "limit. Write one trial to a line."
                    )
                end = block.rindex(b"\r", 0, -1) + 1
                block, rest = block[:end], block[end:]
            yield block
        if rest:
            yield rest

    def _clean(self, block: bytes) -> bytes:
        if block.startswith(UTF16):  # Only here are zero bytes part of a text.
            block = to_utf8(block)
        self._refuse_binary(block)
        block = to_utf8(block)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return block if block.endswith(b"\n") else block + b"\n"

    def _refuse_binary(self, block: bytes) -> None:
        if b"\0" in block:
            raise InputError(
                f"{self.name} is a binary or corrupt file: it holds zero bytes. "
                "Give CSV, TSV, Parquet, JSON, JSON Lines or Excel, and unpack any archive."
            )


def _to_line_end(stream: IO[bytes]) -> int:
    """The size of a block of whole lines. Joining the last line on afterwards would copy it all."""
    start = stream.tell()
    stream.seek(start + BLOCK_BYTES)
    tail = stream.readline(MOST_LINE_BYTES)
    stream.seek(start)
    return BLOCK_BYTES + len(tail) * tail.endswith(b"\n")


def to_utf8(data: bytes) -> bytes:
    if data.isascii():  # Spares nearly every run the import.
        return data
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode(errors="replace")


def damaged(name: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0][:200]
    return InputError(f"{name} is cut short or corrupt ({cause}). Write or copy it again.")
