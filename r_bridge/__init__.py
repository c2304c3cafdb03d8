"""Call R from Python, through a worker process that can be stopped and that may crash alone."""

from r_bridge.errors import RError, RUnavailable, RWarning
from r_bridge.installation import install
from r_bridge.session import Reply, call, stop

__all__ = ["RError", "RUnavailable", "RWarning", "Reply", "call", "install", "stop"]
