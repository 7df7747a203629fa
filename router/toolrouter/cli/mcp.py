"""`toolrouter mcp`"""

import asyncio

from platformdirs import user_data_path

from toolrouter.application import build_mcp_server
from toolrouter.assembly import assemble
from toolrouter.cli.options import Sources, with_settings
from toolrouter.config import Settings
from toolrouter.errors import SettingsError
from toolrouter.ingest.choice import prepare_read_only, read_stored
from toolrouter.service import Service


@with_settings
def mcp(settings: Settings, sources: Sources = None) -> None:
    """Offer a site to an editor's assistant, as an MCP server on standard input and output."""
    if not (settings.sources or settings.demo or read_stored(settings.data).with_pages):
        raise SettingsError("No source is named or stored. Run: toolrouter mcp FOLDER_OR_ADDRESS")
    # An editor runs this in whichever project is open, so create no data folder there.
    if settings.run.default_data and not settings.data.exists():
        settings.data = user_data_path("toolrouter", appauthor=False) / "mcp"
        settings.run.default_data = settings.run.whole_list = False
    if not {"model", "model_url", "model_api"} & settings.model_fields_set:
        settings.model = "none"  # The editor's own model is better than one that we could download.
    prepare_read_only(settings)
    asyncio.run(_serve(assemble(settings)))


async def _serve(service: Service) -> None:
    server = build_mcp_server(service)
    async with service:
        await server.run_stdio_async()
