SELECT uplift.today(:timezone)
