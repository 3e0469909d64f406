"""A place in a list of keys, apart from how the list is drawn."""


class Cursor:
    def __init__(self) -> None:
        self.keys: list[str] = []
        self.index = 0
        self.top = 0
        """The index of the first row in view."""
        self.height = 40  # Until it is first drawn.

    @property
    def key(self) -> str | None:
        return self.keys[self.index] if self.keys else None

    def replace(self, keys: list[str]) -> None:
        """Stay on the same key and, unless the list is at its top, on the same line of the screen."""
        key, line = self.key, self.index - self.top
        self.keys = keys
        index = self.index if key is None or key not in keys else keys.index(key)
        if self.top:
            self.top = index - line
        self.move_to(index)

    def move_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.keys) - 1))
        top = min(max(self.top, self.index - self.height + 1), self.index)
        self.top = max(0, min(top, len(self.keys) - self.height))

    def select(self, key: str) -> bool:
        if found := key in self.keys:
            self.move_to(self.keys.index(key))
        return found

    def resize(self, height: int) -> None:
        self.height = max(height, 1)
        self.move_to(self.index)


def thumb(top: int, height: int, total: int) -> range:
    """The lines that a scroll bar's thumb covers; none when everything is in view."""
    if total <= height:
        return range(0)
    size = max(1, height * height // total)
    start = round(top * (height - size) / (total - height))
    return range(start, start + size)
