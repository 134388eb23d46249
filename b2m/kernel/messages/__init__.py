"""How b2m words an error, and how it quotes other people's text."""
