"""Co-hosting a stream: what happens there, and what of it reaches the graph."""
