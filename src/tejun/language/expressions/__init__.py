"""`${...}`: how an expression is parsed and evaluated, and its operators and functions."""
