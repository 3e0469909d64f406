"""Plans, issues and the claims on them."""
