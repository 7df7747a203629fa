"""The console's pages: one module for each, with the forms that it posts."""
