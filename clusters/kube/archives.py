"""Opens compressed files and archives, whatever their names. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from clusters.errors import InputError
from clusters.kube.files import MEGABYTE, Upload

ENTRY_LIMIT = 200_000
# A .json.gz, in a .tar.gz, in a .zip.
LAYER_LIMIT = 4

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MARK = slice(257, 262)
_BROKEN = (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


class Member(NamedTuple):
    upload: Upload
    # Its path in the archive, or "" if it is in none.
    path: str = ""


class Unpacker:
    """`limit` is for all that it unpacks together."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._entries = 0

    def members(self, upload: Upload, path: str = "", layer: int = 0) -> Iterator[Member]:
        """The files in it, or itself. Each must be read before the next is asked for."""
        if not upload.file.seekable():
            content = upload.file.read(self._limit + 1)
            upload = Upload(upload.name, io.BytesIO(content), len(content))
        start = upload.file.read(_TAR_MARK.stop)
        upload.file.seek(0)
        opener = next((each for mark, each in _DECOMPRESSORS.items() if start.startswith(mark)), None)
        if opener:
            inner = self._decompressed(upload, opener, path)
        elif start.startswith(_ZIP_MARKS):
            inner = self._in_zip(upload)
        elif start[_TAR_MARK] == b"ustar":
            inner = self._in_tar(upload)
        else:
            yield Member(upload, path)
            return
        if layer == LAYER_LIMIT:
            raise InputError(f"{upload.name} is packed more than {LAYER_LIMIT} times over.")
        try:
            for member in inner:
                yield from self.members(*member, layer + 1)
        except _BROKEN:
            raise InputError(f"{upload.name} is a damaged or cut-off archive.") from None

    def _decompressed(
        self, upload: Upload, opener: Callable[[IO[bytes]], Any], path: str
    ) -> Iterator[Member]:
        """Reads it once to measure it, so that a bomb never takes any memory."""
        with opener(upload.file) as file:
            size = 0
            while chunk := file.read(MEGABYTE):
                size += len(chunk)
                self._count(upload, len(chunk))
            file.seek(0)
            yield Member(Upload(upload.name, file, size), path)

    def _in_zip(self, upload: Upload) -> Iterator[Member]:
        with zipfile.ZipFile(upload.file) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            self._count(upload, sum(entry.file_size for entry in entries), len(entries))
            for entry in entries:
                try:
                    content = archive.open(entry).read(entry.file_size)
                except (RuntimeError, NotImplementedError):
                    raise InputError(f"{upload.name} is encrypted, or packed in an unusual way.") from None
                yield _member(upload, entry.filename.replace("\\", "/"), content)

    def _in_tar(self, upload: Upload) -> Iterator[Member]:
        with tarfile.open(fileobj=upload.file, mode="r:") as archive:
            for entry in archive:
                # Only a sparse file can be larger than the archive, which is measured already.
                self._count(upload, entry.size if entry.issparse() else 0, entries=1)
                if entry.isreg() and (file := archive.extractfile(entry)):
                    yield _member(upload, entry.name, file.read())
            # Cut off between two files, an archive reads as a shorter one. It lacks the closing zeros.
            if archive.offset + tarfile.BLOCKSIZE > upload.size:
                raise EOFError

    def _count(self, upload: Upload, size: int, entries: int = 0) -> None:
        self._size += size
        self._entries += entries
        if self._size > self._limit:
            limit = self._limit // MEGABYTE
            raise InputError(f"{upload.name} is larger than the limit of {limit:,} MB, once unpacked.")
        if self._entries > ENTRY_LIMIT:
            raise InputError(f"{upload.name} holds more than the limit of {ENTRY_LIMIT:,} files.")


def _member(archive: Upload, path: str, content: bytes) -> Member:
    return Member(Upload(f"{archive.name}/{path}", io.BytesIO(content), len(content)), path)
