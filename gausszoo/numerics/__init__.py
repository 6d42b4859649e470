"""Arrays in, arrays out. Importing this switches JAX to 64-bit floats, which Cholesky factors need."""

from typing import Any, TypeAlias

import jax

from gausszoo.runtime import keep_freed_memory

jax.config.update("jax_enable_x64", True)
# Our threads wait for every result, so handing the work to another thread only adds latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)
keep_freed_memory()

Array: TypeAlias = Any
"""A NumPy array, a JAX array or tracer, or a Python number: most of the algebra takes any of them."""
