"""The search methods. `base` says what a method is, and `registry` names them."""
