"""devmcp-context's `ai-context/` folder, which is both imported and exported."""

from pathlib import Path

from contextui.transfer.formats.devmcp_categories import CATEGORIES

FOLDER = "ai-context"


def discover(root: Path, home: Path) -> list[Path]:
    return [root / FOLDER] if any((root / FOLDER / f"{name}.md").is_file() for name in CATEGORIES) else []
