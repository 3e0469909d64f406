"""What the journal gives: activity, differences, undo and the project at a past commit."""
