"""The Twitch client: sign-in, Helix and EventSub."""
