"""What a process does while it is connected: it learns, scores, or both."""
