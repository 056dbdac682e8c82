SELECT seen_columns, seen FROM uplift.models WHERE model_id = :model_id
