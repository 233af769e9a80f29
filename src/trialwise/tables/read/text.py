"""A text file as blocks of whole lines, in UTF-8 with plain line feeds."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import xxhash

from trialwise.errors import InputError

BLOCK_BYTES = 8 << 20
MOST_LINE_BYTES = 16 << 20
UTF16 = (b"\xff\xfe", b"\xfe\xff")


@dataclass
class File:
    """A file on disk, or the bytes of a pipe, which can be read only once."""

    name: str
    content: Path | bytes
    progress: float = 0.0

    @property
    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    def open(self) -> IO[bytes]:
        try:
            return (
                self.content.open("rb")
                if isinstance(self.content, Path)
                else io.BytesIO(self.content)
            )
        except OSError as error:
            raise InputError(f"Cannot open {self.name}: {error.strerror}.") from None

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def peek(self, size: int) -> bytes:
        """The first bytes, unpacked but not decoded."""
        with self._unpacked() as stream:
            return stream.read(size)

    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        with self.open() as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        return f"xxh3-128:{digest.hexdigest()}"

    def head(self) -> bytes:
        """The first megabyte as text, of which the last line may be cut short."""
        with self._unpacked() as stream:
            start = stream.read(1 << 20)
            whole = start.startswith(UTF16) or len(start) < 1 << 20
            return self._clean(start if whole else start + stream.readline(MOST_LINE_BYTES))

    def whole(self) -> bytes:
        with self._unpacked() as stream:
            return self._clean(stream.read())

    def blocks(self) -> Iterator[bytes]:
        """Blocks that each end with a line feed."""
        with self._unpacked() as stream:
            for block in self._split(stream):
                self.progress = getattr(stream, "fileobj", stream).tell() / self.size
                yield self._clean(block)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        packed = self.start(2) == b"\x1f\x8b"
        with self.open() as raw:
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if packed else raw
            except (OSError, EOFError, zlib.error) as error:
                raise damaged(self.name, error) from None

    def _split(self, stream: IO[bytes]) -> Iterator[bytes]:
        rest = b""
        while block := stream.read(BLOCK_BYTES):
            if block.startswith(UTF16):  # It cannot be cut at a line-feed byte.
                block += stream.read()
            tail = stream.readline(MOST_LINE_BYTES)
            block, rest = b"".join((rest, block, tail)), b""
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
                "Give CSV, TSV, Parquet, JSON, JSON Lines or Excel, and unpack all but gzip."
            )


def to_utf8(data: bytes) -> bytes:
    if data.isascii():  # Spares nearly every run the import.
        return data
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode(errors="replace")


def damaged(name: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0][:200]
    return InputError(f"{name} is cut short or corrupt ({cause}). Write or copy it again.")
