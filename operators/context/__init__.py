"""The stages that turn a conversation into a prompt."""
