"""The columns of UCI Mushroom, and the codes that occur in each.

The data set's description lists nine more codes, which no row uses. They have no feature, and count as unknown.
"""

CODES = {
    "class": "ep",  # edible or poisonous
    "cap-shape": "bcfksx",
    "cap-surface": "fgsy",
    "cap-color": "bcegnpruwy",
    "bruises": "ft",
    "odor": "acflmnpsy",
    "gill-attachment": "af",
    "gill-spacing": "cw",
    "gill-size": "bn",
    "gill-color": "beghknopruwy",
    "stalk-shape": "et",
    "stalk-root": "?bcer",  # "missing" is a value of its own
    "stalk-surface-above-ring": "fksy",
    "stalk-surface-below-ring": "fksy",
    "stalk-color-above-ring": "bcegnopwy",
    "stalk-color-below-ring": "bcegnopwy",
    "veil-type": "p",
    "veil-color": "nowy",
    "ring-number": "not",
    "ring-type": "eflnp",
    "spore-print-color": "bhknoruwy",
    "population": "acnsvy",
    "habitat": "dglmpuw",
}

# The one-hot features in order, each as the index of a column and one of its codes.
FEATURES = [(column, code) for column, codes in enumerate(CODES.values()) if column > 0 for code in codes]
