"""A real uvicorn on loopback, in a thread of the test's process."""

import asyncio
import socket
import threading

import httpx
import uvicorn
from langgraph_sdk.client import SyncLangGraphClient
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.support import until
from threadkeep import AsyncApp
from threadkeep.access import tokens
from threadkeep.server import create_app, sessions


class Served:
    """`url` has no slash at the end. `api` is the FastAPI app, and `app` the AsyncApp behind it."""

    def __init__(self, graphs, database, prefix="", app_options=None, **options):
        named = graphs if isinstance(graphs, dict) else {} if graphs is None else {"g": graphs}
        self.app = AsyncApp(named, database, **app_options or {})
        self.api = asgi = create_app(self.app, **{"worker": {"grace": 0.1}} | options)
        if prefix:
            asgi = Starlette(routes=[Mount(prefix, self.api)], lifespan=self.api.router.lifespan_context)
        listening = socket.create_server(("127.0.0.1", 0))
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}{prefix}"
        self._server = uvicorn.Server(uvicorn.Config(asgi, log_config=None, timeout_graceful_shutdown=0.2))
        self._clients = []

        async def serve():
            self._loop = asyncio.get_running_loop()
            await self._server.serve([listening])

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        until(lambda: self._server.started or not self._thread.is_alive())
        assert self._server.started

    def call(self, coroutine):
        """Await something on the server's loop, such as a method of `app`."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def token(self, name="ana", role="admin", **more):
        return self.call(tokens.create(self.app.engine.db, name, role, **more))

    def link(self, name="ana", role="admin"):
        return self.call(sessions.link(self.app.engine.db, self.url, name, role))

    def client(self, name="ana", role="admin", **more):
        """An HTTP client with a new token, or with none if `role` is None."""
        headers = {"x-api-key": self.token(name, role, **more)} if role else {}
        self._clients.append(
            httpx.Client(base_url=self.url, headers=headers, timeout=30, trust_env=False, verify=False)
        )
        return self._clients[-1]

    def sdk(self, name="ana", role="admin", **more):
        return SyncLangGraphClient(self.client(name, role, **more))

    def stop(self):
        for client in self._clients:
            client.close()
        self._server.should_exit = True
        self._thread.join(30)
