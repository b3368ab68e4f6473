"""How a study's episodes get run: jobs, the workers that take them, and the journal of their answers."""
