"""What a server keeps: its keys, and its projects as remotes."""
