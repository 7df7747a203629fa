"""Tools that act: code, never the model, decides whether one may run."""

from toolrouter.actions.pending import Pending
from toolrouter.service import Service


class Actions:
    def __init__(self, service: Service) -> None:
        self.pending = Pending(service.store)


def install(service: Service) -> Actions:
    return Actions(service)
