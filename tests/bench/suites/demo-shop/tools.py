"""The demo shop's tools. The cases beside them are model-written and model-labelled."""

from toolrouter.tools.connectors.shop import Shop

TOOLS = Shop().tools()
