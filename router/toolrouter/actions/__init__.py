"""Tools that act: code, never the model, decides whether one may run."""

from toolrouter.actions.advice import Advice
from toolrouter.actions.claims import Claims
from toolrouter.actions.confirmation import Confirmations
from toolrouter.actions.guard import Guard
from toolrouter.service import Service


def install(service: Service) -> Confirmations:
    confirmations = Confirmations(service)
    guard = Guard(service, confirmations)
    service.loop.guard = guard.check
    service.layers += [guard.carry_on, Claims(service).check]
    service.features["adviser"] = Advice(service.registry)
    return confirmations
