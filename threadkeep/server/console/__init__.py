"""The web console: `static/` is the page, and the modules here are the routes that only it calls."""

from fastapi import APIRouter

from threadkeep.server.console import export, files, review, steps, threads

router = APIRouter(include_in_schema=False)
for _part in (files, review, threads, steps, export):
    router.include_router(_part.router)
