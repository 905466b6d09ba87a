"""The papers' three data sets, and a user's own."""
