"""`threadkeep demo`: `story` takes the `shop` agent through a crash; `showroom` serves the `samples`."""
