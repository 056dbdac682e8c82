UPDATE uplift.clock SET set_to = :instant WHERE settable RETURNING settable
