"""Values as a run's rows hold them: large ones in blobs, and secrets by name or in a private file."""
