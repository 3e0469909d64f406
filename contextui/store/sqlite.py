"""The SQLite driver: cysqlite, or APSW on the platforms that cysqlite has no wheel for.

Both carry a recent SQLite. Python's own module uses the system's, which may be one that loses writes.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("cysqlite"):
    import cysqlite as _driver
else:
    from contextui.store import apsw_driver as _driver

Connection = _driver.Connection
Error = _driver.Error
DatabaseCorruptError = _driver.DatabaseCorruptError
DatabaseLockedError = _driver.DatabaseLockedError
DiskFullError = _driver.DiskFullError
sqlite_version = _driver.sqlite_version
sqlite_version_info = _driver.sqlite_version_info
