"""Vision transformers with token merging (after Bolya et al., 2023), which needs no training.

Much of a picture is sky or wall, whose patches say the same. Late in a network such tokens are averaged, and attention
then counts each for as many patches as it stands for. One that is like no other stays. Merging in earlier blocks
changes the result far more. Both modules use the stock models' own layers, and take a batch of normalised pixels.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# SigLIP's tokens that are left of 196, after the attention of the blocks with these numbers
EXAMPLE_TOKENS = {4: 128, 6: 80, 8: 48, 10: 32}
FRAME_TOKENS = {6: 144, 8: 96, 10: 48}  # an example is all object, while a frame may show it small
DINO_BLOCK, DINO_TOKENS = 6, 160  # of a frame's 300 or so. It keeps only 64 parts anyway
SAMPLED = 3  # every third query tells how much attention a token gets
NEVER = 1e4  # the cost of a merger that must not happen


class MergingDinov2(nn.Module):
    """Gives the class token and a token for each patch (batch, tokens, d), for no fewer patches than it keeps."""

    def __init__(self, stock: Any, kept: int = DINO_TOKENS) -> None:
        super().__init__()
        self.stock, self.kept = stock, kept

    def forward(self, pixels: Tensor) -> Tensor:
        tokens, sizes = self.stock.embeddings(pixels), None
        for number, block in enumerate(self.stock.encoder.layer):
            _, _, mixed = _attended(block.attention, block.norm1(tokens), sizes)
            tokens = tokens + block.layer_scale1(block.attention.o_proj(mixed))
            if number == DINO_BLOCK:
                alike = torch.ones_like(tokens[:, None, :, 0])
                members = _with_class_token(groups(block.norm2(tokens[:, 1:]), alike[..., 1:], self.kept))
                unmerged, (tokens, sizes) = tokens, _merged(tokens, alike, members)
                means = tokens
            tokens = tokens + block.layer_scale2(block.mlp(block.norm2(tokens)))
        return self.stock.layernorm(unmerged + members.transpose(1, 2) @ (tokens - means))  # each moves with its group


class MergingSiglip(nn.Module):
    """Gives the pooled outputs (batch, d). A token that is much attended to is the last to be merged."""

    def __init__(self, stock: Any, tokens_after: dict[int, int]) -> None:
        super().__init__()
        self.stock, self.tokens_after = stock, tokens_after
        self.probes = nn.Buffer(_probes(stock.head).detach())

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = self.stock.embeddings(pixels)
        sizes = torch.ones_like(tokens[:, None, :, 0])  # (batch, 1, tokens): the patches that each token stands for
        for number, block in enumerate(self.stock.encoder.layers):
            is_merged = any(earlier < number for earlier in self.tokens_after)
            queries, keys, mixed = _attended(block.self_attn, block.layer_norm1(tokens), sizes if is_merged else None)
            tokens = tokens + block.self_attn.out_proj(mixed)
            if count := self.tokens_after.get(number):
                members = groups(keys.transpose(1, 2).flatten(2), _attention_received(queries, keys, sizes), count)
                tokens, sizes = _merged(tokens, sizes, members)
            tokens = tokens + block.mlp(block.layer_norm2(tokens))
        return self._pooled(self.stock.post_layernorm(tokens), sizes)

    def _pooled(self, tokens: Tensor, sizes: Tensor) -> Tensor:
        """The stock head, rearranged. Its one query is fixed, so only each head's mean token need be projected."""
        head = self.stock.head
        to_value, value_bias = head.attention.in_proj_weight.chunk(3)[2], head.attention.in_proj_bias.chunk(3)[2]
        means = (self.probes @ tokens.transpose(1, 2) + sizes.log()).softmax(dim=-1) @ tokens  # (batch, heads, d)
        values = means[:, :, None] @ to_value.unflatten(0, (len(self.probes), -1)).transpose(1, 2)
        pooled = head.attention.out_proj(values.flatten(1) + value_bias)
        return pooled + head.mlp(head.layernorm(pooled))


def _probes(head: Any) -> Tensor:
    """(heads, d): what a token is multiplied by to give its score for each head's query."""
    attention = head.attention
    to_query, to_key, _ = attention.in_proj_weight.chunk(3)
    query = functional.linear(head.probe[0, 0], to_query, attention.in_proj_bias.chunk(3)[0])
    return (to_key * query[:, None]).unflatten(0, (attention.num_heads, -1)).sum(dim=1) / attention.head_dim**0.5


def _attended(attention: Any, tokens: Tensor, sizes: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """The queries and keys (batch, heads, tokens, e), and the values that each token gathers (batch, tokens, d)."""
    queries, keys, values = (
        project(tokens).unflatten(-1, (-1, attention.head_dim)).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    bias = None if sizes is None else sizes.log()[:, None]
    return (
        queries,
        keys,
        functional.scaled_dot_product_attention(queries, keys, values, bias).transpose(1, 2).flatten(2),
    )


def _merged(tokens: Tensor, sizes: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's mean token, and its size."""
    shares = members * sizes
    totals = shares.sum(dim=-1, keepdim=True)
    return (shares / totals) @ tokens, totals.transpose(1, 2)


def _with_class_token(members: Tensor) -> Tensor:
    """The groups of the patches, after one that holds only the first token."""
    padded = functional.pad(members, (1, 0))
    return torch.cat([1 - padded.sum(dim=1, keepdim=True), padded], dim=1)


def _attention_received(queries: Tensor, keys: Tensor, sizes: Tensor) -> Tensor:
    """(batch, 1, tokens), as a mean over the heads and the queries."""
    scores = queries[:, :, ::SAMPLED] @ keys.transpose(2, 3) / keys.shape[-1] ** 0.5 + sizes.log()[:, None]
    return scores.softmax(dim=-1).mean(dim=(1, 2))[:, None]


def groups(keys: Tensor, importance: Tensor, count: int) -> Tensor:
    """(batch, count, tokens): 1 where a token belongs to a group, and else 0.

    A token's cost is that of joining a more important one, by Ward's criterion. The `count` costliest stay, and each of
    the others joins the most alike of those.
    """
    keys, numbers = functional.normalize(keys, dim=-1), torch.arange(keys.shape[1], device=keys.device)
    distances = (1 - keys @ keys.transpose(1, 2)).clamp(min=0)
    own = importance.transpose(1, 2)
    may_join = (importance > own) | ((importance == own) & (numbers < numbers[:, None]))
    costs = torch.where(may_join, distances * (own * importance / (own + importance + 1e-12)), NEVER).amin(dim=-1)
    is_leader = costs.topk(count).indices[:, :, None] == numbers
    from_leaders = is_leader.to(keys.dtype) @ distances - is_leader.to(keys.dtype)  # a leader is nearest to itself
    leaders = torch.arange(count, device=keys.device)[:, None]
    return (from_leaders.argmin(dim=1, keepdim=True) == leaders).to(keys.dtype)
