"""What happens to a reply's text between the model and the outbox."""
