"""Vision-language-action policies: a card, the adapter that runs its chunks, and the back ends."""
