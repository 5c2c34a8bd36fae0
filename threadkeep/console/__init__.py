"""The web console: `static/` is the page, and the modules here gather what it shows.

The routes are in `server/console.py`, which checks that a thread or a request is the caller's before it passes one
on. A search is given the caller, and keeps to their `scope`.
"""
