"""Who may call the server: principals, their tokens, and links to one request."""
