SELECT file FROM uplift.models WHERE model_id = :model_id
