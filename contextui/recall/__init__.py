"""What to bring back."""
