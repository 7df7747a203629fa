"""Running several processes as one service, through Redis or Valkey."""
