"""Caption metrics over token ids, which serve as rewards and as scores."""
