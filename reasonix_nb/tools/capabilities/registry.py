"""The capabilities of one agent, and whatever they keep between turns."""


class Registry:
    def close(self) -> None:
        pass
