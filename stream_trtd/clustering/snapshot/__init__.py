"""Writing, reading and migrating snapshots of the learner's state."""
