"""The InfoNCE contrast over futures (van den Oord, Li and Vinyals, 2018)."""

import torch
from torch import Tensor


def candidates(episode: Tensor) -> Tensor:
    """Which futures each row chooses among: its own, and those of other episodes. [..., n] to [..., n, n].

    Other futures of the row's own episode are left out, because they are not independent of the row.
    """
    own = torch.eye(episode.shape[-1], dtype=torch.bool, device=episode.device)
    return own | (episode.unsqueeze(-1) != episode.unsqueeze(-2))


def log_ratio(phi: Tensor, psi: Tensor, episode: Tensor) -> Tensor:
    """Each row's estimate of log p(future | condition) / p(future), in nats. The loss is minus its mean.

    `phi` embeds the conditions and `psi` their futures, both [..., n, d]; `episode` is [..., n]. Leading
    dimensions are separate batches, and broadcast. The result, [..., n], is the row's own score less the
    log of its mean exponentiated score over its `candidates`. So a critic's offset cancels row by row, the
    result is at most the log of the number of candidates, and it is 0 for a row that has no rival.
    """
    scores = phi @ psi.transpose(-1, -2)
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    allowed = candidates(episode)
    total = torch.where(allowed, scores, -torch.inf).logsumexp(-1)
    return scores.diagonal(dim1=-2, dim2=-1) - total + allowed.sum(-1).to(scores.dtype).log()
