"""A study in plain words, alike in the terminal and on a page."""

from uplift_core.evaluation.wording import UNKNOWN, Figures, finding, measure
from uplift_core.study.lineup import ONE_OFFER
from uplift_core.study.result import Study

MEANINGS = {
    "MT-Rev": "choose among the offers by money",
    "MT-Conv": "choose among the offers by the chance of buying",
    "ST-Rev": "choose offer or none by money",
    "ST-Conv": "choose offer or none by the chance of buying",
}


def figures_of(study: Study) -> Figures:
    arms = {name: value.to_dict() for name, value in study.arms.items()}
    return Figures.of({"policy": study.value(ONE_OFFER).to_dict(), "arms": arms})


def verdict(study: Study) -> list[str]:
    """The paper's question first, then whether any model was worth having."""
    figures, counted, leads = figures_of(study), measure(study.campaign.objective), study.leads
    if not any(lead.known for lead in leads.values()):
        return [f"What the models earn {UNKNOWN} from these {study.rows:,} rows ({leads['MT-Conv'].reason})."]
    behind = [setting for setting, lead in leads.items() if lead.above_zero]
    subject = f"Models that {MEANINGS['MT-Rev']} (MT-Rev)"
    if len(behind) == len(leads):
        lines = [f"{subject} earn more than those of all three other settings."]
    elif behind:
        lines = [f"{subject} earn more than {' and '.join(behind)} models, but not provably more than the rest."]
    else:
        lines = [f"{subject} were not shown to earn more than those of any other setting."]
    for setting, lead in leads.items():
        amount = figures.full(lead.to_dict(), signed=True)
        ending = f" in {counted} per customer, {finding(lead.to_dict())}" if lead.known else ""
        lines.append(f"Against {setting} models, which {MEANINGS[setting]}: {amount}{ending}.")
    if winners := [name for name in study.models if study.beats_every_arm(name)]:
        return [*lines, f"Proven to earn more than any one offer for all: {', '.join(winners)}."]
    return [*lines, "No model was shown to earn more than the best single offer for all."]
