"""The demo shop's tools. The cases beside them are model-written and model-labelled."""

from toolrouter.connectors.shop import Shop

TOOLS = Shop().tools()
