"""The two terms on which the lifting layers are trained, against a teacher at the target views."""

from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional


def pixel_loss(
    features: Float[Tensor, "*pixel dim"], teacher: Float[Tensor, "*pixel dim"]
) -> Float[Tensor, ""]:
    return 1 - functional.cosine_similarity(features, teacher, dim=-1).mean()


def group_loss(
    embeddings: Float[Tensor, "group dim"],
    winners: Int[Tensor, "*pixel"],
    teacher: Float[Tensor, "*pixel dim"],
) -> Float[Tensor, ""]:
    """Each group that wins a pixel, against the teacher's mean over the pixels that it wins."""
    groups, members = winners.flatten().unique(return_inverse=True)
    sums = teacher.new_zeros(len(groups), teacher.shape[-1])
    return pixel_loss(embeddings[groups], sums.index_add(0, members, teacher.flatten(0, -2)))
