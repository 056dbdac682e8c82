"""Other uplift libraries, run in an environment of their own."""
