SELECT CASE :channel
    WHEN 'newsletter' THEN (SELECT count(*) FROM uplift.newsletter_offers WHERE campaign = :campaign)
    WHEN 'ecoupon' THEN (SELECT count(*) FROM uplift.ecoupon_offers WHERE campaign = :campaign)
END
