"""Moving records in and out: import, export, sync, and what a server keeps."""
