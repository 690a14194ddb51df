"""The cards that can be rented: their memory, price and speed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from foxhunt.errors import InputError
from foxhunt.gpu.config import CardConfig


@dataclass(frozen=True)
class Card:
    name: str  # Also the value of the nodes' label, foxhunt/gpu-type.
    gib: float
    price: float | None = None
    speed: float | None = None


# A speed is the card's memory bandwidth over the H100's, since that bounds both learners. A 3050 Ti is not for rent.
BUILT_IN = [
    Card("rtx3050ti", 4, None, 0.06),
    Card("a5000", 24, 0.16, 0.23),
    Card("l40s", 48, 0.89, 0.26),
    Card("a6000", 48, 1.20, 0.23),
    Card("a100", 80, 1.90, 0.6),
    Card("h100", 80, 3.29, 1.0),
]


def card_table(configured: Mapping[str, CardConfig]) -> dict[str, Card]:
    table = {card.name: card for card in BUILT_IN}
    for name, given in configured.items():
        facts = (vars(table[name]) if name in table else {"name": name}) | given.model_dump(exclude_none=True)
        if "gib" not in facts:
            raise InputError(f"cards.{name} is not built in, so it needs cards.{name}.gib.")
        table[name] = Card(**facts)
    return table


def card_called(device_name: str, table: Mapping[str, Card]) -> Card | None:
    """The one whose name is made of neighbouring words of the driver's, such as NVIDIA RTX A5000."""
    words = re.findall(r"[a-z0-9]+", device_name.lower())
    spans = {"".join(words[first:stop]) for stop in range(len(words) + 1) for first in range(stop)}
    found = [card for card in table.values() if card.name.replace("-", "") in spans]
    return max(found, key=lambda card: len(card.name), default=None)
