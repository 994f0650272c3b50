"""The familiar beside Pipecat, measured from the outside on one recording."""
