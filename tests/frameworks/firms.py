"""Two tenants whose notes give the same question different answers, and a script that answers from what it is shown."""

import re

from tests.support.bridge import GOOD

EMBEDDINGS = "sentence-transformers/all-MiniLM-L6-v2"
TENANTS = {"north": ("Ida Varnek", "Łeba"), "south": ("Rui Calado", "Tavira")}
NOTES = [
    (tenant, text)
    for tenant, (founder, town) in TENANTS.items()
    for text in (
        f"The Orlow Bridge was built by a firm that {founder} founded.",
        f"{founder} was born in {town}.",
        f"The canteen of the {tenant} office serves soup on Fridays.",
    )
]


def script(asked):
    if asked.is_judge:
        return GOOD
    if born := re.search(r"was born in (\w+)", asked.prompt):
        return f"<answer>{born[1]}</answer>"
    return f"<search>birthplace of {re.search('a firm that (.*) founded', asked.prompt)[1]}</search>"


def tenants_in(value):
    return {tenant for tenant, words in TENANTS.items() if any(word in str(value) for word in words)}
