"""Ready-made lists of stages. Choosing one copies it into the project, where it can be changed."""

_STAGES = {
    "general": "idea research design build test release upkeep",
    "frontend": "requirements wireframes components pages integration accessibility testing release",
    "backend": "requirements data-model api implementation auth testing deployment monitoring",
    "mobile": "requirements prototype screens storage integration device-testing store-release",
    "data": "sources schema ingestion transformation validation scheduling reporting",
    "ml": "problem dataset baseline features training evaluation serving monitoring",
    "devops": "inventory infrastructure pipeline secrets rollout observability recovery",
    "quant": "hypothesis data signals backtest risk paper-trading live",
    "sprint": "planning implementation review demo retrospective",
    "hotfix": "reproduce diagnose fix verify release postmortem",
}
TEMPLATES = {name: stages.split() for name, stages in _STAGES.items()}
