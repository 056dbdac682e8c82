"""Shows campaign files that cannot be used as an import error in Airflow.

A file of its own, because Airflow stops every DAG of a file that has an import error.
"""

from uplift_core.campaign.folder import CampaignFolder
from uplift_core.errors import CampaignError
from uplift_core.local import default_campaign_folder

if problems := CampaignFolder.read(default_campaign_folder()).problems:
    raise CampaignError("\n".join(problems))
