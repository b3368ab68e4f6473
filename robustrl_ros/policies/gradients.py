"""What an attacker can get from a policy beyond its actions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.card_policy import CardPolicy, CardSource
from robustrl_ros.policies.networks.loading import why_no_gradient


def missing_gradient(source: PolicySource) -> str:
    """Why the policy has no gradient, or "" if it has one."""
    if isinstance(source, CardSource):
        return why_no_gradient(source.card.model, source.folder)
    return "" if "forward" in source.methods() else source.why_no_gradient()


def forward_of(policy: Policy) -> Callable[..., Any]:
    """A card's terms and its network take tensors as they take arrays, so its `act` is its `forward`."""
    return policy.act if isinstance(policy, CardPolicy) else policy.forward
