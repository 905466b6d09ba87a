"""The code that travels with a checkpoint. It stays flat, and imports nothing of ours from outside this folder."""
