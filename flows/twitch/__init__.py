"""The wiring of Twitch."""
