SELECT key FROM uplift.draw_key
