"""Where a familiar lives, and the settings in force."""
