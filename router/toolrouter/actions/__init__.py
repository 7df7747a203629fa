"""Tools that act, or that know the visitor: code, never the model, decides about them."""
