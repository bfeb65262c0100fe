"""From teams' entries to the final ranking."""
