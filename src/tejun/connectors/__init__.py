"""Tasks for hosted services: one module each, written on `tejun.sdk` alone."""
