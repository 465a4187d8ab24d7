"""Every setting of a fit and of its verdicts, with its reason. No saved estimator's weights depend on one."""

from dataclasses import dataclass

from eelma.spool import MOST_HELD


@dataclass
class Hyperparameters:
    # The least that an agent needs for an estimate. With ten tasks, each slice of the folds has one.
    enough_episodes: int = 20
    enough_steps: int = 50
    enough_tasks: int = 10

    # The sample. The critics are small, so more steps would cost time and memory and teach them little.
    most_steps: int = 64_000  # learned from, shared evenly among the agents; the rest is only scored
    least_steps: int = 3_000  # no agent is cut down to fewer steps than this,
    least_episodes: int = 200  # nor to fewer episodes,
    few_agents: int = 24  # though more agents than this share what so many would get,
    # unless their `Episode.size` would pass this. It is doubled where agents would not have enough.
    most_size: int = MOST_HELD

    # Identifiers. A *slot* is the word before a value.
    novelty: float = 0.3  # a slot is open if this share of its values turns up in one cluster only,
    crowd: int = 400  # or if it has this many values,
    familiar: int = 20  # each in fewer clusters than this
    stands_out: int = 8  # a value of an open slot is kept if it is this many times as common as the mean
    rare: int = 4  # a token is rare if fewer clusters hold it,
    rare_share: float = 0.005  # or if a smaller share of them does
    records: float = 0.25  # a command takes records if its results mention this share of them anew

    # Features. The cost of CCA grows with the square of their number, and with the steps.
    features: tuple[int, int, int] = (1024, 512, 512)  # lexical ones, of observations, actions and goals
    fewest_features: int = 640  # a small sample keeps fewer, down to this many
    feature_characters: int = 1_000_000  # they are chosen on about this much distinct text
    feature_slices: int = 3  # a feature in fewer slices cannot be both learned and tested
    longest: float = 1.5  # times the median: a longer vector is shortened, so that no page outweighs the rest
    pretrained_variance: float = 0.25  # of a pretrained model's vectors, as a share of that of the words
    second_try: float = 4  # standard errors of influence, below which whole lines get a try as features
    common_uses: int = 10  # a line is common enough for that from so many uses,
    common_share: float = 0.005  # and from this share of them
    components: int = 64  # kept by CCA and by PCA, at most
    cca_steps: int = 12_000
    # Passes of CCA: against the neighbours alone, then at most so many also against their products.
    passes: tuple[int, int] = (2, 4)
    progress: float = 1.05  # they end once one does not multiply the held-out correlations by this
    cca_ridges: tuple[float, ...] = (1, 0.3)  # in uses of a text; the held-out correlations choose among them
    clearly: float = 1.1  # times as high as with the first
    uses_per_feature: int = 4  # with more, the first will do
    product_components: tuple[int, int, int] = (24, 6, 16)  # observation by action; each of two observations
    persistence: float = 0.15  # the late weight of lasting from step to step, since a style lasts too
    # The weight of what a result tells of its action by itself, as a quoted error does. That is gone a
    # step later, and would drown the state, on which the far future depends.
    echo: float = 0.1
    significant: float = 2.5  # standard errors that a component's held-out correlation must reach
    pca_weight: float = 0.3  # beside CCA, since what it adds is mostly wording
    action_pca_weight: float = 0.6

    # Classes. The number of kinds of action is fixed, so that the quantity does not grow with the sample.
    kinds: int = 32
    command_weight: float = 2.0  # of an action's tool at most, where its other features have about 1
    fewest_classes: int = 12  # however small the sample
    most_classes: int = 320  # the work on a table grows with the square of its side,
    table_cells: int = 500_000  # so it has about this many cells at most, unless the texts recur
    agent_weights: int = 100_000  # of a critic, for the ways in which all agents depart from it
    uses_per_class: int = 8  # texts that recur this often are each a class; others get half as many classes
    # Merging two wordings of one state saves data, but merging two actions loses their bits for good.
    uses_per_action: int = 3  # so actions need only recur this often
    smooth_share: float = 0.7  # of a class's prior variance, which it shares with the classes near it
    kernel_rank: int = 160  # directions of that prior that are kept, unless every text is a class
    words: int = 2048  # by which a text is matched to the classes that it names

    # Regressions.
    prior_steps: int = 20  # steps' worth of the pooled frequencies that each agent's own are mixed with
    deviations: tuple[float, ...] = tuple(2.0**n for n in range(-3, 6))  # of a weight's prior, tried in turn
    most_iterations: int = 100  # of L-BFGS, for each deviation; about three are usual
    tolerance: float = 0.01  # of the loss: below this, what is left to gain is far below the sampling error
    first_slack: float = 10  # times that, in the first fit of a table, which only looks for its directions
    least_use: float = 0.01  # of a table's most used direction: one that a first fit used less is dropped
    training_cells: int = 2_000_000  # rows times classes; beyond this the futures are sampled
    ridges: tuple[float, ...] = (4096, 256, 16, 1, 1 / 16)  # tried for the influence to expect
    # Steps without an action count this much, as steps without influence. So an observation that only ever
    # ends an episode leaves no options, and one that merely can end it is all but unchanged.
    unscored: float = 0.02
    claim_rows: int = 12_000  # at least, on which `Trainer.claims` is measured
    # Where only one task takes an action, a policy without that task can be surprised without limit. But the
    # log of a count of 1 is off by about Euler's constant. Twice that, in bits, bounds held out less trained.
    most_excess: float = 1.67

    # The paper's networks. They are small, so that a CPU fits them in seconds.
    batch: int = 256  # steps, which are also the candidates of the contrast; its work grows with their square
    rate: float = 1.5e-3  # of AdamW; at twice this, a world of 81 states is learned less well
    averaged_updates: int = 50  # that the running average of the weights spans
    # On a small sample, the validation loss rises from overconfidence long before the action is learned.
    least_updates: int = 100
    most_updates: int = 1200  # on fixed vectors. They end sooner,
    patience: float = 1.8  # at this many times the last update at which the validation loss
    least_gain: float = 0.003  # fell by so many nats
    further_updates: int = 160  # at most, for a fixed lag, whose networks start from trained ones
    checked_rows: int = 2048  # on which the validation loss is taken
    blurred_tasks: int = 200  # up to so many, a text of one task gets noise as large as the vectors' spread
    rivals: int = 2048  # futures over which each row is normalised in scoring

    # LoRA. Every update encodes its texts anew, so batches are small.
    lora_batch: int = 64
    lora_rate: float = 2e-3  # higher, since these weights start with no effect and get few updates
    futures_per_step: int = 4  # drawn once
    validation_rows: int = 512  # each check encodes their texts anew,
    most_checks: int = 20  # so checks are few

    # The interval's allowances for bias. They are set on the development worlds of benchmarks/intervals.py.
    bias_below: float = 0.25  # shares of the gap between training and held-out scores
    bias_above: float = 0.35
    grouping: float = 0.06  # of the bits: the least allowance above where observations share classes
    unshared: float = 0.5  # the part of those allowances that two agents of one fit may not have in common
    detection: float = 2.5  # the constant of `intervals.detection_limit`
    overlooked: float = 1.5  # times the fit's bits that repeated steps must show, in `intervals.unlearned`
    lone_cells: float = 10  # times the share of steps alone in their cell, in `intervals.uncarried`,
    usually_carried: float = 0.8  # where finding less than this share of the carried bits is a shortfall
    faint: float = 0.05  # bits: less than this, at the next step, says nothing about the far future
    counting_bias: int = 5  # a count may be high by this many times what halving the sample adds to it

    # When to warn, or to say "cannot tell".
    negligible: float = 0.05  # bits that chance may add without a warning,
    negligible_share: float = 0.25  # or this share of the estimate, in the swap check
    hidden: float = 0.25  # bits: if more could go undetected, finding none says nothing
    near_ceiling: float = 0.8  # of the ceiling
    unsettled: float = 0.15  # bits of gap, above which the estimate tends to grow with the sample,
    unsettled_share: float = 0.4  # if they are also this share of it
    many: float = 0.25  # of an agent's steps
    nearly_all: float = 0.9
    lone_pairs: float = 0.1  # of the steps: where more occur only once, counting is far off
    unequal: float = 1.5  # times as many steps, where counting's bias differs by more than it allows for
    drift: float = 0.1  # a smaller change from training is not mentioned, as a share of words or in bits,
    drift_errors: int = 3  # nor is one of fewer standard errors

    # The ways in which the score misleads.
    invalid_steps: int = 10  # fewer invalid actions are accidents,
    varied: int = 5  # and so are fewer different ones, or fewer steps outside a sandbox that is a guess
    invalid_bits: float = 0.15  # this share of the bits is enough for a warning, as are `many` of the steps
    strayed: float = 0.05  # of the steps or the bits, where the sandbox is a guess
    high: float = 0.25  # bits that the interval must lie above, for control without reward


HYPER = Hyperparameters()
