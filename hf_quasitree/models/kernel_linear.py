from .kernel_backend import autocast_input  # noqa: F401
