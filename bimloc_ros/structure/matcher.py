"""From an observation to ranked poses: search, fuse, compare, align."""

from dataclasses import dataclass, replace

import numpy as np

from bimloc_ros import poses
from bimloc_ros.building import Building, Surface
from bimloc_ros.estimate import Estimate
from bimloc_ros.structure.comparing import Comparison, Fit
from bimloc_ros.structure.edges import align
from bimloc_ros.structure.history import Frame, History, Rig
from bimloc_ros.structure.index import Index, Shell
from bimloc_ros.structure.observer import Observation
from bimloc_ros.structure.peaks import Peak
from bimloc_ros.structure.proposals import Proposals
from bimloc_ros.structure.search import Search
from bimloc_ros.threads import map_on_cores

_PEAKS, _FINALISTS = 16, 6
_HOPELESS = 0.45  # A candidate this far behind the best, per root of the views, is dropped unless among the first.
_DISTINCT = (0.7, 20.0)  # Metres and degrees.
_RIGID_M = 1.5
_NEWEST = 4
_CARRIED = 1.3  # When the newest frames fall short by this on average, the older ones are of another place.
_PLANAR = np.ix_((0, 1, 5), (0, 1, 5))


@dataclass(frozen=True)
class Hypothesis:
    pose: np.ndarray  # site_from_camera
    spread: np.ndarray  # 6 x 6, of the search's peak.
    fit: Fit
    edge_score: float
    support: float  # From the PoseNet.

    @property
    def score(self) -> float:
        return self.fit.score + self.edge_score + self.support


@dataclass(frozen=True)
class Match:
    hypotheses: list[Hypothesis]  # Distinct, and best first.
    views: float  # How many independent views were joined.
    margin: float  # By how much the best's score beats the next's.
    shortfalls: list[float]  # For each of the newest frames, how much better it fits somewhere else.
    drift: np.ndarray  # 6 x 6, of the odometry between the frames.
    place_scores: np.ndarray


class Matcher:
    def __init__(self, building: Building, index: Index, allowed: np.ndarray) -> None:
        self._shell, self._search = Shell(building), Search(building, index, allowed)
        self._furnished = Shell(building, furnished=True) if Surface.FURNITURE in building.surfaces else self._shell
        self.history = History()

    def match(
        self, observation: Observation, odom_from_camera: np.ndarray | None, height_spread_m: float, proposal: Estimate
    ) -> Match:
        scores = self._search.scores(observation)
        if odom_from_camera is None:
            rig = Rig.of([Frame(observation, scores, np.eye(4), proposal)])
        else:
            rig = self.history.join(Frame(observation, scores, odom_from_camera, proposal))
        match = self._match(rig, height_spread_m, tilt_known=odom_from_camera is not None)
        if len(rig.frames) > _NEWEST and np.mean(match.shortfalls) > _CARRIED:
            self.history.keep_last(_NEWEST - 1)
        return match

    def _match(self, rig: Rig, height_spread_m: float, tilt_known: bool) -> Match:
        views = float(rig.weights.sum())
        fused = self._search.fuse([frame.scores for frame in rig.frames], rig.planar_offsets, rig.weights / views**0.5)
        peaks, proposals = fused.peaks(_PEAKS), Proposals(rig)
        peaks = [peak for rank, peak in enumerate(peaks) if rank < 4 or peak.score > peaks[0].score - 1.5 * _HOPELESS]
        if (proposed := proposals.best()) is not None:
            peaks += self._search.peak_at(proposed)

        comparison = Comparison(self._shell, rig, height_spread_m)
        tilt_rad = np.radians(0.3 if tilt_known else 1.0)
        slack = np.diag([0.1, 0.1, height_spread_m, tilt_rad, tilt_rad, np.radians(2)]) ** 2

        def merit(fit: Fit) -> float:
            return fit.score + proposals.support(fit.site_from_rig)

        def compare(peak: Peak) -> tuple[Peak, Fit]:
            return peak, comparison.improve(comparison.start(peak.floor_point, peak.heading_rad), 1)

        def refine(candidate: tuple[Peak, Fit]) -> Hypothesis:
            fit, spread = comparison.improve(candidate[1], 3), np.zeros((6, 6))
            spread[_PLANAR] = candidate[0].spread
            site_from_rig, edge_score = align(self._furnished, rig, fit.site_from_rig, spread + slack)
            return Hypothesis(
                site_from_rig @ rig.rig_from_cameras[-1], spread, fit, edge_score, proposals.support(site_from_rig)
            )

        compared = sorted(map_on_cores(compare, peaks), key=lambda candidate: -merit(candidate[1]))
        compared = [compared[rank] for rank in _distinct([fit.site_from_rig for _, fit in compared])][:_FINALISTS]
        cut = merit(compared[0][1]) - _HOPELESS * views**0.5
        finalists = [candidate for rank, candidate in enumerate(compared) if rank < 2 or merit(candidate[1]) > cut]
        refined = sorted(map_on_cores(refine, finalists), key=lambda hypothesis: -hypothesis.score)
        best, *rivals = (refined[rank] for rank in _distinct([hypothesis.pose for hypothesis in refined]))
        # A candidate that was not refined is granted the best's edges.
        unrefined = [merit(fit) + best.edge_score for _, fit in compared[len(finalists) :]]
        next_score = rivals[0].score if rivals else max(unrefined, default=best.score - _HOPELESS * views**0.5)
        cameras = best.pose @ np.linalg.inv(rig.rig_from_cameras[-1]) @ rig.rig_from_cameras
        shortfalls = map(self._search.shortfall, (frame.scores for frame in rig.frames[-_NEWEST:]), cameras[-_NEWEST:])
        if rig.distances_m.max() > _RIGID_M:  # The far frames have found the place; the near ones have drifted less.
            present = rig.rig_from_cameras[-1]
            settled, _ = align(self._furnished, rig.within(_RIGID_M), best.pose @ np.linalg.inv(present), rig.drift)
            best = replace(best, pose=settled @ present)
        return Match([best, *rivals], views, best.score - next_score, list(shortfalls), rig.drift, fused.place_scores)


def _distinct(ranked: list[np.ndarray]) -> list[int]:
    kept: list[int] = []
    is_near = poses.is_near(np.array(ranked)[:, None], np.array(ranked), *_DISTINCT)
    for rank in range(len(ranked)):
        if not is_near[rank, kept].any():
            kept.append(rank)
    return kept
