"""The ASGI application: the routes of every feature that is on, behind one front door."""

from toolrouter.application import build_app

__all__ = ["build_app"]
