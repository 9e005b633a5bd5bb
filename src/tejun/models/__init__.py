"""Model providers: one module each, behind the `Model` interface."""
