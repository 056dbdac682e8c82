"""Profit and fit time of our models beside other libraries, on simulated campaigns whose truth is known."""
