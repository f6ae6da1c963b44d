"""Reading, searching and editing the project's files."""
