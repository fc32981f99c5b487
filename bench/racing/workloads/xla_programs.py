"""The fusion group of tuned.py as JAX functions, for the peer xla."""

import jax
import jax.numpy as jnp
from jax import Array


def bias_gelu_residual(x: Array, b: Array, r: Array) -> Array:
    return jax.nn.gelu(x + b, approximate=False) + r


def residual_layer_norm(x: Array, r: Array, g: Array, b: Array) -> Array:
    return jax.nn.standardize(x + r, algorithm="stable") * g + b


def masked_softmax(x: Array, m: Array) -> Array:
    return jax.nn.softmax(jnp.where(m, -1e9, x * 0.125))


def black_scholes(s: Array, k: Array, t: Array) -> Array:
    def cdf(d: Array) -> Array:
        return 0.5 * (1 + jax.lax.erf(d * 0.7071067811865476))

    spread = 0.3 * jnp.sqrt(t)
    d1 = (jnp.log(s / k) + 0.065 * t) / spread
    return s * cdf(d1) - k * jnp.exp(-0.02 * t) * cdf(d1 - spread)


def n_body(p: Array, m: Array) -> Array:
    d = p[None, :, :] - p[:, None, :]
    r2 = (d * d).sum(-1) + 0.01
    return (d * (m / (r2 * jnp.sqrt(r2)))[:, :, None]).sum(1)


def column_standardize(x: Array) -> Array:
    return jax.nn.standardize(x, axis=0, algorithm="stable")
