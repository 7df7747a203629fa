"""The rules that only save a model call. `shortcuts = off` drops them."""
