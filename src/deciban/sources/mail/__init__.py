"""Mailboxes to messages, and messages to text. Nothing here fetches or runs what a message holds."""
