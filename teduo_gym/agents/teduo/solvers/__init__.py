"""Step 2: the teachers, which turn labelled transitions into plans."""
