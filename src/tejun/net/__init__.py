"""HTTP on the standard library, and what the clients of hosted services share."""
