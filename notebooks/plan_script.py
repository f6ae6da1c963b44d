"""The practice server's model-written replies to the prompts of reasoning-as-a-plan.ipynb."""

import json

from reasonix_nb.lab import Say, call

GOAL = "First I need to find out whether the fall is real."
DEMAND = "Perhaps demand fell, so that each day in March sold less."
GAP = "Or March is incomplete, and the total covers fewer days."
EXPORT = "I do not know when the data was exported."
SEASON = "I could fit a seasonal model, but three months are too few for one."
REASONING = " ".join([GOAL, DEMAND, GAP, EXPORT, SEASON, "Demand is the usual cause."])

PLAN = {
    "subgoals": [{"text": "Find out whether the fall is real", "passage": GOAL}],
    "hypotheses": [
        {"text": "Demand fell", "passage": DEMAND},
        {"text": "March is incomplete", "passage": GAP},
        {"text": "A rival opened", "passage": "A rival shop may have opened nearby."},
    ],
    "uncertainties": [{"text": "When the data was exported", "passage": EXPORT}],
    "rejected_paths": [{"text": "A seasonal model: too little data", "passage": SEASON}],
}
CONCLUSION = (
    "Sales did not fall. March has only **20 days** of data, and its daily mean is the highest of "
    "the three months. Compare daily means, or wait for the whole month."
)


def teach(server):
    first = Say("Most likely demand fell in March. A promotion might help.", reasoning=REASONING)
    server.on("Why did sales fall", first)
    server.on(GOAL, json.dumps(PLAN))
    server.on("Look again", look_again, CONCLUSION)


def look_again(body):
    if "March is incomplete" not in body["messages"][-1]["content"]:
        return "The script goes on only once you have chosen to pursue `March is incomplete`."
    code = 'sales.groupby(sales.index.month).agg(["count", "mean"])'
    return call("python", code=code)
