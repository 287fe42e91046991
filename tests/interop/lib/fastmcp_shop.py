"""Serves a shop with FastMCP on three loopback ports, which it prints as JSON: with sessions,
without, and behind FastMCP's own authorization server."""
import asyncio
import json
import socket

import uvicorn
from fastmcp import Context, FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from mcp.server.auth.settings import ClientRegistrationOptions


def shop(auth=None):
    server = FastMCP("shop", instructions="Be fair to customers.", auth=auth)

    @server.tool
    async def refund(city: str, context: Context) -> dict:
        await context.report_progress(1)
        return {"city": city, "session": context.session_id}

    @server.tool
    def restock() -> str:
        raise ValueError("The supplier is away")

    @server.tool
    def expire_tokens() -> dict:
        """Ends every access token, and gives the refresh tokens' hashes."""
        auth.access_tokens.clear()
        return {"refresh_tokens": [str(hash(token)) for token in auth.refresh_tokens]}

    return server


async def main():
    sockets = {name: socket.create_server(("127.0.0.1", 0)) for name in ("stateful", "stateless", "oauth")}
    urls = {name: f"http://127.0.0.1:{each.getsockname()[1]}" for name, each in sockets.items()}
    registration = ClientRegistrationOptions(enabled=True, valid_scopes=["shop"])
    auth = InMemoryOAuthProvider(urls["oauth"], client_registration_options=registration, required_scopes=["shop"])
    apps = {
        "stateful": shop().http_app(),
        "stateless": shop().http_app(stateless_http=True),
        "oauth": shop(auth).http_app(),
    }
    print(json.dumps(urls), flush=True)
    configs = {name: uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1) for name, app in apps.items()}
    await asyncio.gather(*(uvicorn.Server(configs[name]).serve([sockets[name]]) for name in apps))


asyncio.run(main())
