"""The web console: `static/` is the page, and the modules here gather what it shows.

They know nothing of HTTP or of who is asking. `server/console.py` has the routes, and checks the caller first.
"""
