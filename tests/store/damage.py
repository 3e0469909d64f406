"""Ways to damage the files of a closed store."""

from random import Random

PAGE = 4096


def overwrite(path, start, length):
    with path.open("rb+") as file:
        file.seek(start)
        file.write(Random(start).randbytes(length))


def pages_holding(path, text):
    data = path.read_bytes()
    return [start for start in range(0, len(data), PAGE) if text.encode() in data[start : start + PAGE]]


def spoil_pages_holding(path, text):
    pages = pages_holding(path, text)
    assert pages
    for start in pages:
        overwrite(path, start, PAGE)


def truncate(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


DAMAGE = {
    "header": lambda path: overwrite(path, 0, 100),
    "first page": lambda path: overwrite(path, 0, PAGE),
    "middle pages": lambda path: overwrite(path, 2 * PAGE, path.stat().st_size // PAGE // 2 * PAGE),
    "truncated": lambda path: truncate(path, 0.6),
    "rubbish": lambda path: overwrite(path, 0, path.stat().st_size),
    "emptied": lambda path: truncate(path, 0),
    "deleted": lambda path: path.unlink(),
}
