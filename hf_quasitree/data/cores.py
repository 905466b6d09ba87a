"""How many worker processes are worth starting."""


def usable_cores() -> int:
    """The cores that this process may use, within any container's quota and Windows' limit of 61 workers."""
    from loky import cpu_count

    return cpu_count()
