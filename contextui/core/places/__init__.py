"""Where work happens: projects, their folders, and sessions."""
