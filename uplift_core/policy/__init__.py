"""From expected gains and costs to one arm per customer."""
