"""Static site generators: which one a folder is for, and what it would publish where."""
