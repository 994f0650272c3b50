"""What each `familiar` command does. Each is imported only when it runs."""
