"""The owner's console at `/admin`: plain pages and forms, with no script."""
