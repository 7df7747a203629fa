"""Several processes as one service, through Redis or Valkey."""
