"""Every tuned number of the ranking. Those of the papers' own methods are the settings of their modes instead.

The groups are named tuples, so that compiled kernels can take them. To try other values, search a snapshot whose
settings are `DEFAULTS.but(name=value)`, as `benchmarks/steps.py` does.
"""

from typing import Any, NamedTuple


class ShortlistSettings(NamedTuple):
    """How many frames are scored, and how tokens choose them."""

    depths: tuple[int, ...] = (1000, 3000, 10_000)  # the later ones serve only when a shortlist gives too few hits
    shared_by: int = 2  # several examples get this many full shortlists together, since each scores what any has found
    token_share: float = 0.4  # of the depth, that `hybrid` takes from the tokens,
    vector_share: float = 0.4  # and from each kind of vector
    max_tokens: int = 1000  # these fit one Elasticsearch query, and more bring in as much chance as they find
    token_choices: int = 3  # the tokens that one keypoint may stand for
    # Query expansion for tokens: the first `scouted` frames are verified at once, and the `expansion_tokens` best
    # tokens in the boxes of the best `guides` among them make a second query.
    scouted: int = 48
    guides: int = 5
    expansion_tokens: int = 400
    global_guides: int = 10  # the nearest frames by a global network, whose mean makes a second query
    rich_share: float = 0.02  # a shortlist that adds this share of its depth in likely frames may have missed more
    neighbours: int = 500  # keyframes beside the likely ones that are scored in each round, to bound the appearances
    neighbour_rounds: int = 4
    background: int = 128  # random frames, whose scores stand for all that are not on the shortlist
    prior_frames: int = 8  # the usual spread of a score counts as this many frames, or two frames would be at −1 and 1


class StageSettings(NamedTuple):
    """Which frames of a shortlist `hybrid` matches keypoints in."""

    all_matched: int = 400  # a shortlist of up to so many frames is matched whole
    first_share: float = 0.2  # of the depth: these leading frames of the tokens are matched first,
    network_favoured: int = 60  # with so many of the best by the parts, and by each global vector,
    random_matched: int = 48  # and so many of the background, which give the level of chance
    first_rescored: int = 60  # of all those get the full effort, beside the promising ones
    later_batch: int = 80  # the best of the others by the fused score. Each further batch is twice as large
    later_rescored: int = 8


class Effort(NamedTuple):
    """How hard one pass of matching tries."""

    hamming: int  # of 128 bits: keypoints whose signatures differ in more do not pair
    proposals: int  # the heaviest pairs, each of which proposes a similarity transform
    refits: bool  # whether the best transform is refitted as an affine map, which a box and a verdict need


class KeypointSettings(NamedTuple):
    """How keypoints are paired and scored."""

    probes: int = 7  # the prototypes under which a query keypoint looks for partners
    hamming_width: float = 24.0  # bits: a pair's weight falls with its Hamming distance as a Gaussian of this width
    turned_share: float = 0.3  # of its weight, for a pair whose keypoints are turned against each other
    upright_width: float = 0.5  # radians, over which the weight falls to that share
    full: Effort = Effort(46, 40, True)
    screening: Effort = Effort(42, 6, False)  # a third of the pairs, which have nearly all the weight
    rescored: int = 100  # the best frames of the screening get the full effort,
    promising: float = 1.0  # and so does any other whose agreeing pairs weigh this much
    loose_share: float = 0.1  # how much pairs count that spatial verification does not confirm
    # Logos come light on dark and dark on light. So an object with few keypoints, for which it costs little, is also
    # sought as its negative. That counts for a share in the tokens, in the score and in the weight that verifies.
    negative_keypoints: int = 800
    negative_share: float = 0.5


class GeometrySettings(NamedTuple):
    """Which pairs agree in spatial verification. Lengths are shares of the query's diagonal."""

    slack: float = 0.03  # a pair may miss the place that a proposal gives it by this much,
    reach: float = 0.3  # and by this share of its distance from the proposing pair
    min_cosine: float = 0.85  # its rotation may differ from the proposal's by 31°,
    max_zoom: float = 1.01  # and its scale by one doubling
    decisive: float = 40.0  # agreeing pairs that weigh this much, as a near-duplicate's do, need no second opinion
    tolerances: tuple[float, ...] = (0.08, 0.05, 0.035)  # of the affine refits, one after the other
    min_to_refit: int = 4  # agreeing pairs
    min_spread: float = 0.02  # along a direction in which inliers spread less, the map stays near the similarity


class VerdictSettings(NamedTuple):
    """When a match gets a box, and when it is called verified."""

    placed_inliers: int = 6
    placed_weight: float = 1.0
    verified_weight: float = 2.0  # the inliers must weigh this much more than chance,
    chance_share: float = 0.06  # which is this share of the other pairs' weight, and so is high on railings
    verified_product: float = (
        10.0  # weight × inliers × the share of the object covered: two shared letters cover little
    )
    ample_cover: float = 1 / 3  # more counts no more


class OverlaySettings(NamedTuple):
    """What counts as an overlay in a whole picture. Lengths and areas are shares of the picture's."""

    whole: float = 0.8  # a box that covers this much stands for the whole picture
    strayed: float = 0.3  # a frame whose affine map is further from leaving all in place is not looked into
    unmoved: float = 0.01  # a match that lies this near to its place in the picture has not moved
    radius: float = 0.03  # around such a match, which belongs to the overlay
    largest: float = 0.45  # that an overlay can be
    middle_share: float = 0.1  # of its matches may lie in the middle quarter of the picture,
    compact: float = 0.1  # or else all of them in a box of this area, as those of a watermark do
    unrelated: float = 0.6  # two pictures whose other pixels correlate less show different scenes
    same_colour: int = 24  # levels within which a pixel is the same in all those scenes


class PartSettings(NamedTuple):
    """How the parts of an object are compared with those of a frame."""

    scales: tuple[int, ...] = (120,)  # patches in which `hybrid` sees the object. They make grids of many shapes
    unaided_scales: tuple[int, ...] = (300, 75)  # `cnn` has nothing else to go by, and pays for a look at both sizes
    query_parts: int = 16  # at each scale. They do as well as all the patches, at a fraction of the cost
    power: int = 3  # of a cosine, so that one good match outweighs many fair ones
    edge: float = 0.6  # a patch belongs in the box if it matches this share as well as the frame's best


class FusionSettings(NamedTuple):
    """How the scores are put on one scale and added. A spread is a score's usual standard deviation."""

    keypoint_weight: float = 7.0
    chance_ratio: float = 2.0  # a keypoint score leaves the level of chance at this multiple of the median,
    chance_floor: float = 0.2  # plus a little, for queries whose median is 0
    part_weight: float = 0.7
    unaided_weight: float = 1.5  # without keypoints, as in `cnn`: that of the parts, and of the class token
    part_spread: float = 0.03
    class_token_spread: float = 0.15
    view_spread: float = 0.1
    global_spread: float = 0.05
    # Whitening adds a ridge of some mean variances to each direction, so that the weak ones stay weak. In a small
    # collection the object itself is much of what varies, and would be whitened away. So the ridge is `ridge_frames`
    # over the number of frames, and at least `least_ridge`.
    least_ridge: float = 2.5
    ridge_frames: float = 9000.0
    text_ridge: float = 4.0  # words get this many times the ridge
    semantic_weight: float = 10.0  # at full trust: of the semantic network for an example,
    text_weight: float = 20.0  # for words,
    further_weight: float = 4.0  # and of any other global network
    half_trust: float = 6.5  # the lead of a network's best frames at which it gets half of that
    trust_slope: float = 0.6  # log odds of trust for each unit of lead
    ample_lead: float = 10.0  # a longer one, such as a copy of the example has, says no more
    usual_lead: float = 5.0  # which is assumed in a collection too small to measure it
    plain_keypoints: float = 400.0  # an object with fewer counts as plain, and the semantic network is trusted more:
    plain_slope: float = 1.5  # by these log odds for each factor of e


class ExpansionSettings(NamedTuple):
    """Query expansion, and the leaders that it draws on."""

    rounds: int = 3
    least_shots: int = 24  # on a shortlist with fewer, nothing is expanded
    tail_ranks: tuple[int, int] = (80, 320)  # the shots between these ranks are taken for look-alikes
    leaders: int = 40
    counted_lead: float = 4.0  # from which a leader counts more than half
    far_lead: float = 6.0  # from which it stands far out
    half_support: float = 9.0  # so many such leaders give a global network's expansion half its weight,
    global_weight: float = 4.0  # which is this multiple of the network's own
    view_weight: float = 3.0
    view_power: int = 2  # a leader's view also counts by this power of its score
    view_ridge: float = 4.0


class FeedbackSettings(NamedTuple):
    """The default method of relevance feedback. The weights were chosen with a simulated user."""

    confirmed_queries: int = 5  # relevant boxes that become queries. So many keep a round under two searches' time
    confirmed_keypoints: int = 600
    usual_share: float = 0.8  # of the background, lowest scores first, is taken to be without the object
    first_weight: float = 10.0  # with less, a few judgements make a good first ranking worse
    region_weight: float = 2.0
    whole_weight: float = 1.0
    network_weight: float = 6.0  # of each global network
    global_ridge: float = 1.0
    confirmed_weight: float = 10.0
    kernel_sharpness: float = 3.0
    kernel_ridge: float = 0.3
    kernel_spread: float = 0.15
    region_spread: float = 0.075


class HitSettings(NamedTuple):
    """How the frames of a shot become appearances."""

    absence: float = 1.5  # seconds without the object that separate two appearances, so one poor keyframe does not
    faint: float = -2.0  # log odds from which a stretch is a hit of its own, though the object is unlikely in it
    margin: float = 1.0  # where even the best frame is fainter, the stretch holds those within these log odds of it
    long_shot: float = 20.0  # seconds. A shorter shot without a trace of the object is one hit as a whole
    faded: float = 0.5  # without log odds, a frame shows the object while it scores this share of the shot's best


class Settings(NamedTuple):
    """All of them, in the order of the stages."""

    shortlist: ShortlistSettings = ShortlistSettings()
    stages: StageSettings = StageSettings()
    keypoints: KeypointSettings = KeypointSettings()
    geometry: GeometrySettings = GeometrySettings()
    verdict: VerdictSettings = VerdictSettings()
    overlays: OverlaySettings = OverlaySettings()
    parts: PartSettings = PartSettings()
    fusion: FusionSettings = FusionSettings()
    expansion: ExpansionSettings = ExpansionSettings()
    feedback: FeedbackSettings = FeedbackSettings()
    hits: HitSettings = HitSettings()

    def but(self, **changes: Any) -> "Settings":
        """A copy with other values. No two groups share a name, so the name alone says which is meant."""
        groups: list[Any] = list(self)
        for name, value in changes.items():
            (place,) = (place for place, group in enumerate(groups) if name in group._fields)
            groups[place] = groups[place]._replace(**{name: value})
        return Settings(*groups)


DEFAULTS = Settings()
