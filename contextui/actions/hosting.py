"""The projects that the HTTP server hosts, with their sync, their claims and their background indexing."""

from contextui.recall.indexer import Indexer
from contextui.sync.host import Host, Project
from contextui.sync.http_remote import is_loopback
from contextui.sync.remotes import Lease, RemoteError

__all__ = ["Host", "Indexer", "Lease", "Project", "RemoteError", "is_loopback"]
