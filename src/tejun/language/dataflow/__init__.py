"""What a workflow's text tells of where its values come from, and where they go."""
