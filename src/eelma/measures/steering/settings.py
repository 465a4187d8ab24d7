"""Steering's settings, each with its reason. A saved estimator carries those that it was fitted with."""

from collections.abc import Callable
from dataclasses import dataclass

from eelma.steps import words


def split(line: str) -> list[str]:
    """The words of a line. Names are cut at dots and dashes, since runs often share only a part of one."""
    return words.split(words.plain(line).replace(".", " ").replace("-", " ").replace("@", " "))


@dataclass(frozen=True, kw_only=True)
class SteeringSettings:
    # Settled by each fit.
    gamma: float = 0.9
    seed: int = 0
    dialogue: bool = False  # whether replies are talk with a user, and not the agent's way of acting
    narrowed: float = 0  # bits of task that its groups lost by being cut to a size that can be held
    draws_lags: bool = False  # of long runs, since more goals teach far more than more lags of each do

    # Reading runs.
    split: Callable[[str], list[str]] = split
    dialogue_share: float = 0.2  # with this share of calls, queries and code in a log, its prose is talk
    tail: float = 0.002  # the chance of lags too long to tell apart, which land on the last observation
    fading: float = 0.6  # a step's weight in the recent past, as a share of the next step's
    recalled: int = 10  # steps of the recent past. An older one would weigh less than 1%.
    characters: int = 40_000  # of a text, half from each end, which bounds the time
    page_lines: int = 20  # from which a text may be a page, whose elements are numbered afresh each time
    boilerplate: float = 0.9  # a line in this share of the observations tells nothing,
    boilerplate_texts: int = 20  # if there are enough of them to say so

    # What counts as evidence.
    near_copy: float = 0.85  # the cosine of two runs that differ only in an id, a time or an odd step
    copied: float = 0.85  # of an agent's runs. On nine real suites, no two models share three in four.
    unrepeated: float = 0.15  # true trials that often coincide still leave this share of distinct runs single
    peculiar_bits: float = 6  # of rarity in a run's own words, from which two runs hardly meet by chance
    peculiar_runs: int = 3  # that must recur, so that one or two coincidences decide nothing
    own_tools: float = 0.9  # with this share of steps by tools that no other agent uses, it has no peers
    many_trials: int = 10  # of each task, with which an agent's own futures can be learned
    fewest_goals: int = 20  # from which anything can be learned of where a goal leads
    fewest_episodes: int = 10  # of an agent, for an interval,
    fewest_tasks: int = 5  # and likewise of tasks

    # Sizes that keep time and memory linear.
    tasks_at_once: int = 256  # 8 bits, which few agents reach
    goals_at_once: int = 2560  # each fold holds out a fifth, and tells those apart
    long_run: int = 12_000  # bytes, with which so many can be held. A longer run is cut to that size,
    fewest_lags: int = 12  # but keeps so many lags. On coding runs, eight lose nearly nothing.
    learned_steps: int = 50_000  # that a classifier learns from, given enough trials
    batch_steps: int = 16_000  # that it scores at once, or fewer if they are long
    fewest_at_once: int = 16  # tasks, and then sources, down to which a group is cut so that it can be held
    saved_groups: int = 8  # of the largest size, whose classifiers are kept
    calibration_cells: int = 400_000  # futures times candidates
    logistic_cells: int = 500_000  # texts times tasks, beyond which that regression is left out

    # Choosing a classifier. Agreement tells good runs from bad ones best, so another must do clearly better.
    plain_share: float = 1 / 3  # of the ceiling: where agreement finds this much, no other is tried,
    few_words: int = 200  # unless the log has so few words that their order must carry the state
    better_factor: float = 1.25  # by which it must find more,
    better_bits: float = 0.2  # and by more than the noise of a small log

    # Every classifier.
    doubt: float = 0.002  # the share of the prior that it keeps, which bounds a wrong guess at -9 bits
    cosine_scale: float = 10  # puts a cosine on the scale of a log-probability, so one penalty suits both

    # Agreement.
    agreement_folds: int = 16  # with more, each leaves out too little to matter
    words: int = 200_000  # the commonest, which bounds the memory
    opening_phrase: int = 4  # words. What is missed of the task in a first observation goes to the agent.
    sharpnesses: tuple[float, ...] = (0, 2, 4, 8, 16, 32, 64, 128)  # held-out likelihood picks one,
    most_trusts: tuple[float, ...] = (1, 0.97, 0.9, 0.7, 0.4)  # and the share of runs that fit no other task
    full_run: int = 2  # a run counts in a centroid by its steps that worked, up to so many
    credit_power: float = 4  # and by how well its agent agrees with the others, to this power
    sure_quantile: float = 0.9  # of the runs' closing cosines, at which the classifier is sure
    caution: float = 5  # its trust is a cosine's share of that one, to this power
    peer_allowance: float = 0.2  # of a difference. On real suites, one agent less moves it by 5% to 20%.

    # The learned classifier.
    learned_folds: int = 5  # each costs a fit, and the allowance covers what a fifth less data loses
    longest_phrase: int = 6  # words: enough to tie a thing to its place in most sentences
    phrases: int = 20_000  # the commonest, which bounds the memory
    regression_phrases: int = 400  # that enter a regression, unless there are more than half as many targets
    centroid_phrases: int = 4096  # more, since a centroid costs little and gains from rare words
    relevance_rounds: int = 6  # of re-estimating each phrase's prior variance; more change little
    weight_decay: float = 0.1  # of the logistic regression: just enough to keep its weights finite
    ratio_floor: float = 0.02  # added to a predicted ratio, which can be 0 or less, before its logarithm
    own_runs: int = 30  # with fewer episodes, an agent gets no regression of its own,
    own_goals: int = 100  # and goal text takes more
    goal_phrases: int = 600  # the commonest phrases of the goals,
    goal_components: int = 96  # and their principal components
    weak_direction: float = 0.1  # one that is predicted less well than this share of the best is left out
    opening_precision: float = 0.01  # of the Gaussian priors on the weights: all but flat,
    pooled_precision: float = 1  # mild,
    agent_precision: float = 4  # and firm, since an agent may have few episodes

    # Shares of the information that a learned classifier may miss, however much data it has. They were set on
    # grids, towers and towns with exact values, and benchmarks/steering.py checks them on others.
    misfit: float = 0.03  # always
    misfit_novel: float = 0.12  # where observations do not recur, and are added up from their phrases
    misfit_starts: float = 0.25  # where starts vary, which it knows only through the progress made
    misfit_goals: float = 0.08  # in reducing goals to coordinates
    unshared_misfit: float = 0.25  # the part of its allowance that two agents may not share

    # Warnings.
    hardly_agree: float = 0.2  # of the ceiling: below it, a rare success looks as odd as a failure
    given_away: float = 0.5  # of the tasks' entropy: beyond it, the start tells more than the agent can
