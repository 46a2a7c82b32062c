"""Writes the synthetic tables in this folder. No row describes a real person."""

from pathlib import Path

import numpy as np
import pandas as pd

# share, income, yearly spend, visits per month, discount use in percent, share who shop online
KINDS = [
    (0.34, 32_000, 900, 2.5, 55, 0.35),
    (0.28, 54_000, 3_200, 9.0, 30, 0.80),
    (0.22, 96_000, 1_400, 2.0, 12, 0.50),
    (0.16, 108_000, 6_400, 6.5, 10, 0.25),
]


def customers(count, first_id, random):
    shares, income, spend, visits, discount, online = np.array(KINDS).T
    kind = random.choice(len(KINDS), count, p=shares)
    joined = np.datetime64("2019-01-01") + random.integers(0, 2_000, count)
    table = pd.DataFrame(
        {
            "customer_id": [f"{number:05}" for number in range(first_id, first_id + count)],
            "joined": joined,
            "channel": np.where(random.random(count) < online[kind], "online", "shop"),
            "income": (income[kind] * random.lognormal(0, 0.13, count)).round(-2),
            "spend": (spend[kind] * random.lognormal(0, 0.17, count)).round(2),
            "visits": np.abs(random.normal(visits[kind], 1.1)).round(1),
            "discount_use": np.clip(random.normal(discount[kind], 7), 0, 100).round().astype(int),
        }
    )
    table["income"] = table.income.astype("Int64").mask(random.random(count) < 0.015)
    return table


if __name__ == "__main__":
    random, folder = np.random.default_rng(7), Path(__file__).parent
    customers(800, 1, random).to_csv(folder / "synthetic_customers.csv", index=False)
    new = customers(200, 801, random)
    new.loc[[17, 140], "spend"] = 21_500.0, 14_800.0  # planted, for the guide on outliers
    new.loc[88, "visits"] = 41.0
    new.to_csv(folder / "synthetic_new_customers.csv", index=False)
