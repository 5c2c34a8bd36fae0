"""Who may call the server: principals, their tokens and links, and what each may see and write."""
