"""Who may use the familiar on Discord, and its slash commands."""
