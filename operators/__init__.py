"""Event types, ports and the stages of a conversation. No I/O; time only through the scheduler."""
