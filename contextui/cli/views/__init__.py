"""The views that several commands share. A view turns a result into lines for people to read."""
