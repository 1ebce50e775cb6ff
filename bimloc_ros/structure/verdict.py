"""From a match to a covariance, and to acceptance or a refusal that says what to do.

The constants are a few round numbers, set on photos and renders of several buildings; docs/figures.md says how.
"""

import math
from statistics import fmean

import numpy as np
from scipy.special import softmax

from bimloc_ros.estimate import Estimate
from bimloc_ros.geometry import poses
from bimloc_ros.structure.matcher import Match

_LEAST_MARGIN = 0.25
_LEAST_LOG_ODDS = math.log(49)
_MOST_SHORTFALL = 1.0
_POOR_FIT = -0.7
_FLOORS = np.array([0.04, 0.04, 0.03, 0.006, 0.006, 0.008])  # What no match removes: models differ from buildings.
_WITHOUT_EDGES = np.array([0.15, 0.15, 0.09, 0.015, 0.015, 0.045])  # Added to them, and fading as more edges are found.
_DOUBT = 0.3  # The score by which a rival's weight falls to 1/e.


def judge(match: Match) -> Estimate:
    best, ranked = match.hypotheses[0], np.array([hypothesis.pose for hypothesis in match.hypotheses])
    reason = _refusal(match)
    without_edges = np.maximum(_WITHOUT_EDGES, (0, 0, match.height_spread_m, 0, 0, 0))
    covariance = np.diag(_FLOORS + without_edges * math.exp(-max(best.edge_score, 0))) ** 2
    if not reason:
        return Estimate(
            best.pose, covariance + 0.15 * best.spread + 0.25 * match.drift, None, ranked, match.place_scores
        )
    offsets, scores = poses.difference(ranked, best.pose), np.array([rival.score for rival in match.hypotheses])
    own, rivals = 4 * (covariance + best.spread), (offsets.T * softmax(scores / _DOUBT)) @ offsets
    return Estimate(best.pose, own + rivals, reason, ranked, match.place_scores, 2 * own)


def _refusal(match: Match) -> str | None:
    best, root = match.hypotheses[0], math.sqrt(match.views)
    margin, edges, fit = match.margin / root, best.edge_score / root, best.fit.score / match.views
    if len(match.shortfalls) > 1 and max(match.shortfalls[-1], fmean(match.shortfalls[-3:])) > _MOST_SHORTFALL:
        return "this view does not fit the views before it; if the robot was carried, keep turning"
    # Edges weigh most. A room of another building can have the same shape, but seldom its doors and windows too.
    lead = math.log(min(max(margin, 0), 1) + 0.05)
    log_odds = 14 * edges + 4.5 * fit + 1.2 * lead + 1.1 * math.log(match.views) - 0.3
    if margin >= _LEAST_MARGIN and log_odds >= _LEAST_LOG_ODDS:
        return None
    if fit < _POOR_FIT:
        return "the view fits nowhere in the model; check the site, the storey and the camera's height"
    if margin < _LEAST_MARGIN:
        return "the view fits several places; turn around or move on, with odometry to join the views"
    return "too few of the model's edges can be seen; face doors, windows or corners"
