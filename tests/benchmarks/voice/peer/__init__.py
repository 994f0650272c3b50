"""A Pipecat bot on files. Only the interpreter that has Pipecat imports this package."""
