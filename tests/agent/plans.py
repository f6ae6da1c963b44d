"""A model-written piece of reasoning, and the plan that a harvest finds in it."""

import json

from reasonix_nb.lab import Say

REASONING = (
    "First I need to load the sales and group them by shop. Maybe the dip in March comes from\n"
    "the rain. Or it could be that Harbour was closed for a week. I do not know whether returns "
    "are counted as sales. Then I should plot each shop by week. I considered a regression, but "
    "there are too few wet days for it."
)
PLAN = {
    "subgoals": [
        {"text": "Group the sales by shop", "passage": "load the sales and group them by shop"},
        {"text": "Plot each shop by week", "passage": "Then I should plot each shop by week."},
    ],
    "hypotheses": [
        {"text": "Rain caused the March dip", "passage": "the dip in March comes from the rain"},
        {"text": "Harbour was closed for a week", "passage": "Harbour was closed for a week"},
    ],
    "uncertainties": [
        {"text": "Are returns counted as sales?", "passage": "whether returns are counted as sales"}
    ],
    "rejected_paths": [
        {"text": "A regression: too few wet days", "passage": "I considered a regression"}
    ],
}
THINKS = Say("The dip is mostly Harbour's. Rain is the likeliest cause.", reasoning=REASONING)
HARVEST = json.dumps(PLAN)
