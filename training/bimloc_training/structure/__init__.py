"""Training of the structure network, and what `bimloc build` adds to a site for it."""
