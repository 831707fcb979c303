"""The one training loop, and the heads, losses and pairs that it trains with."""
