"""What `%reasonix` and `%%reasonix` do: parse, call, show."""

from reasonix_nb.commands.dispatch import run

__all__ = ["run"]
