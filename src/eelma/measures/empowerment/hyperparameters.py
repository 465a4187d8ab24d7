"""Every setting of the fit, with its reason. Changing one changes new fits, and no saved estimator."""

from dataclasses import dataclass


@dataclass
class Hyperparameters:
    # The sample. The critics are small, so more steps would cost time and memory and teach them little.
    most_steps: int = 64_000  # learned from, shared evenly among the agents; the rest is only scored
    least_steps: int = 3_000  # no agent is cut down to fewer steps than this,
    least_episodes: int = 200  # nor to fewer episodes

    # Features. The cost of CCA grows with the square of their number, and with the steps.
    features: tuple[int, int, int] = (1024, 512, 512)  # lexical ones, of observations, actions and goals
    components: int = 64  # kept by CCA and by PCA, at most
    cca_steps: int = 12_000
    passes: tuple[int, int] = (2, 3)  # of CCA: against the neighbours alone, then also against their products
    product_components: tuple[int, int, int] = (24, 6, 16)  # observation by action; each of two observations
    persistence: float = 0.15  # the late weight of lasting from step to step, since a style lasts too
    significant: float = 2.5  # standard errors that a component's held-out correlation must reach
    pca_weight: tuple[float, float] = (0.3, 0.6)  # beside CCA, in observations and actions: mostly wording

    # Classes. The number of kinds of action is fixed, so that the quantity does not grow with the sample.
    kinds: int = 32
    command_weight: float = 2.0  # of an action's first word at most, where its other features have about 1
    fewest_classes: int = 12  # however small the sample
    most_classes: int = 320  # the work on a table grows with the square of its side,
    table_cells: int = 500_000  # so it has about this many cells at most, unless the texts recur
    uses_per_class: int = 8  # texts that recur this often are each a class; others get half as many classes
    smooth_share: float = 0.7  # of a class's prior variance, which it shares with the classes near it
    kernel_rank: int = 160  # directions of that prior that are kept, unless every text is a class
    words: int = 2048  # by which a text is matched to the classes that it names

    # Logistic regression.
    prior_steps: int = 20  # steps' worth of the pooled frequencies that each agent's own are mixed with
    deviations: tuple[float, ...] = tuple(2.0**n for n in range(-3, 6))  # of a weight's prior, tried in turn
    ridges: tuple[float, ...] = (4096, 256, 16, 1, 1 / 16)  # tried for the influence to expect
    most_iterations: int = 100  # of L-BFGS, for each deviation; about five are usual
    tolerance: float = 2e-3  # of the loss: below this, what is left to gain is far below the sampling error
    training_cells: int = 2_000_000  # rows times classes; beyond this the futures are sampled

    # Where only one task takes an action, a policy without that task can be surprised without limit. But the
    # log of a count of 1 is off by about Euler's constant. Twice that, in bits, bounds held out less trained.
    most_excess: float = 1.67

    # The interval's allowances for bias. They are set on the development worlds of benchmarks/intervals.py.
    bias_below: float = 0.25  # shares of the gap between training and held-out scores
    bias_above: float = 0.35
    grouping: float = 0.06  # of the bits: the least allowance above where observations share classes
    unshared: float = 0.5  # the part of those allowances that two agents of one fit may not have in common
    detection: float = 2.5  # the constant of the detection limit in `intervals.detection_limit`
    overlooked: float = (
        1.5  # how many times more than the fit repeated steps must show, in `intervals.unlearned`
    )
    faint: float = 0.05  # bits: less than this, at the next step, says nothing about the far future


HYPER = Hyperparameters()
