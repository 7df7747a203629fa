"""Where the arguments of a call come from: the visitor, and never a guess."""
